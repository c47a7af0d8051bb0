"""The model interface, the registry of kinds and the model file. Each kind has a folder."""

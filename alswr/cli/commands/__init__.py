"""Each module is the command of its name. Heavy imports wait until it runs, so --help is quick."""

"""Many ranks: scaling, memory, traffic and faults."""

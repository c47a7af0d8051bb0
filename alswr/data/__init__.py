"""Id dictionaries, and the sparse matrix partitioned by rows and by columns."""

"""MySQL, MariaDB, PostgreSQL and SQLite. Importing these modules needs the sql extra."""

"""Stand-ins and real servers that the tests share."""

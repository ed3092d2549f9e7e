"""Tables in any database that has a JDBC driver."""

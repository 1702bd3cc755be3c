"""Runs PySpark data source connectors without a JVM."""

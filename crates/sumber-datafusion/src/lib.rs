//! Sumber's query plans, run as Spark partitions on DataFusion's operators.

//! An ETL writer and seeded generators, for tests and benchmarks.

pub mod bakery;

//! Generates the protocol's messages from the `.proto` files that Apache Spark
//! publishes, so that the repository holds no copy of them and the build needs no `protoc`.

use std::error::Error;

const PROTOCOL_CRATE: &str = "apache-spark-connect-proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let metadata = cargo_metadata::MetadataCommand::new().exec()?;
    let package = metadata
        .packages
        .iter()
        .find(|package| package.name.as_str() == PROTOCOL_CRATE)
        .ok_or("the crate with the .proto files is not among the dependencies")?;
    let folder = package.manifest_path.with_file_name("proto");
    let files = protox::compile(["spark/connect/base.proto"], [folder])?;
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .disable_comments(["."])
        .compile_fds(files)?;
    Ok(())
}

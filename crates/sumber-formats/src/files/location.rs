//! From the text of a path to a place on this machine.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use sumber::{Error, ErrorClass, Result};

/// A path without its `file:` scheme. As in Hadoop, `%` stands for itself.
pub(super) fn local(given: &str) -> Result<&str> {
    if given.is_empty() {
        return Err(illegal_argument("Can not create a Path from an empty string"));
    }
    let Some((scheme, rest)) = given.split_once(":/").filter(|(scheme, _)| !scheme.contains('/'))
    else {
        return Ok(given);
    };
    if !scheme.eq_ignore_ascii_case("file") {
        return Err(Error::unsupported(format_args!("`{scheme}:` paths, only local ones")));
    }
    match rest.strip_prefix('/').map(|rest| rest.strip_prefix("localhost").unwrap_or(rest)) {
        None => Ok(&given[scheme.len() + 1..]),
        Some(path) if path.starts_with('/') => Ok(path),
        Some(_) => Err(Error::unsupported("a `file://` path that names a host")),
    }
}

/// The absolute form of a path that a user gave.
pub fn resolve(given: &str) -> Result<PathBuf> {
    absolute(Path::new(local(given)?))
}

/// As in Hadoop, `..` undoes the name before it, even if that is a link.
pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).map_err(|cause| Error::io("find", path, cause))?;
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    Ok(plain)
}

/// A path as the text that object stores and logs take.
pub(super) fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::io("use", path, "its name is not UTF-8"))
}

/// What is at a path, behind any links.
pub(super) fn metadata(path: &Path) -> Result<Option<Metadata>> {
    if_present(fs::metadata(path)).map_err(|cause| Error::io("read", path, cause))
}

/// What a folder holds, in the order of the names. One that is not there holds nothing.
pub(super) fn entries(folder: &Path) -> Result<Vec<DirEntry>> {
    let listed = if_present(fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>));
    let mut entries = listed.map_err(|cause| Error::io("list", folder, cause))?.unwrap_or_default();
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}

/// Tells a path that leads nowhere from any other failure.
pub(super) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn illegal_argument(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorClass::IllegalArgument, "INVALID_PATH", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_local_path_is_one_place() {
        for given in ["/a/b%20", "file:/a/b%20", "FILE:///a//b%20/", "file://localhost/a/c/../b%20"]
        {
            assert_eq!(resolve(given).unwrap(), Path::new("/a/b%20"), "{given}");
        }
        assert_eq!(local("at/10:/x").unwrap(), "at/10:/x");
    }

    #[test]
    fn other_schemes_are_refused_by_name() {
        for (given, name) in
            [("s3a://b/k", "`s3a:`"), ("dbfs:/x", "`dbfs:`"), ("file://h/x", "host")]
        {
            assert!(resolve(given).unwrap_err().message().contains(name), "{given}");
        }
    }
}

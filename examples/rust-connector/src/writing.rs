//! Appending to the log. Each task stages a file, and the commit joins them into one segment.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use sumber::arrow::array::AsArray;
use sumber::{Batches, Context, Error, Result, Writer};
use tempfile::NamedTempFile;

use crate::Segments;

pub(crate) struct Append {
    pub(crate) log: Segments,
}

impl Append {
    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::io("write to", &self.log.folder, cause)
    }

    /// A hidden file that is removed unless it is kept.
    fn draft(&self) -> Result<NamedTempFile> {
        let create = |()| NamedTempFile::new_in(&self.log.folder);
        fs::create_dir_all(&self.log.folder).and_then(create).map_err(|cause| self.failed(cause))
    }
}

impl Writer for Append {
    type Message = PathBuf;

    fn write(&self, rows: Batches, _: &Context) -> Result<PathBuf> {
        let mut draft = BufWriter::new(self.draft()?);
        for batch in rows {
            for line in batch?.column(0).as_string::<i32>() {
                let line = line.filter(|line| !line.contains(['\n', '\r']));
                let line =
                    line.ok_or_else(|| Error::connector("A line is null, or has a break."))?;
                writeln!(draft, "{line}").map_err(|cause| self.failed(cause))?;
            }
        }
        let draft = draft.into_inner().map_err(|cause| self.failed(cause))?;
        draft.into_temp_path().keep().map_err(|cause| self.failed(cause))
    }

    fn commit(&self, staged: Vec<PathBuf>) -> Result<()> {
        let mut segment = self.draft()?;
        let join = |path| io::copy(&mut File::open(path)?, &mut segment).map(drop);
        let joined = staged.iter().try_for_each(join).and_then(|()| segment.as_file().sync_all());
        joined.map_err(|cause| self.failed(cause))?;
        staged.iter().try_for_each(fs::remove_file).map_err(|cause| self.failed(cause))?;
        // If another write takes the number first, this one fails and replaces nothing.
        let name = self.log.file(self.log.end(0)?);
        segment.persist_noclobber(name).map(drop).map_err(|cause| self.failed(cause))
    }

    fn abort(&self, staged: Vec<Option<PathBuf>>) -> Result<()> {
        let mut left = staged.into_iter().flatten().filter(|path| path.exists());
        left.try_for_each(fs::remove_file).map_err(|cause| self.failed(cause))
    }
}

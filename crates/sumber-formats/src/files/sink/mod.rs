//! A folder as a stream's sink. Files are written in place, and count once the log lists them.

mod entry;
mod log;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use sumber::erased::{
    DynStreamWriter, DynWriter, LoggedBatch, Opaque, OutputMode, StreamWriteRequest,
};
use sumber::{Batches, Context, Error, Options, Result};
use uuid::Uuid;

use self::log::Log;
pub(super) use self::log::{LOG_FOLDER, committed_files};
use super::write::{Layout, Pause, sync_files, write_task};
use super::{FileFormat, location, refuse_options};

pub(super) struct FileSink {
    layout: Arc<Layout>,
    log: Arc<Mutex<Log>>,
    query: Uuid,
    is_first_batch_of_run: bool,
}

impl FileSink {
    /// Changes nothing on the disk: the query may yet be refused.
    pub fn open(
        format: &dyn FileFormat,
        options: &Options,
        request: &StreamWriteRequest,
        cx: &Context,
    ) -> Result<Self> {
        if request.mode != OutputMode::Append {
            return Err(request.unsupported_mode(format.name()));
        }
        refuse_options("file sink", options, &["retention"])?;
        let layout = Layout::new(format, options, &request.schema, &request.partition_by, cx)?;
        Ok(Self {
            log: Arc::new(Mutex::new(Log::new(&layout.root, cx.settings())?)),
            layout: Arc::new(layout),
            query: request.query_id.parse().unwrap_or_else(|_| Uuid::new_v4()),
            is_first_batch_of_run: true,
        })
    }
}

impl DynStreamWriter for FileSink {
    fn newest_batch(&mut self, cx: &Context) -> Result<Option<LoggedBatch>> {
        drop(Pause::down_to(&self.layout.root, cx)?);
        let mut log = self.log.lock();
        Ok(log.load()?.map(|id| LoggedBatch::new(id, log.folder().display())))
    }

    fn batch(&mut self, batch_id: u64, _: &Context) -> Result<Arc<dyn DynWriter>> {
        // Every attempt at a batch has the same name, so that one can find another's files.
        let job = Uuid::from_u128(self.query.as_u128() ^ u128::from(batch_id));
        let (layout, log) = (Arc::clone(&self.layout), Arc::clone(&self.log));
        let batch = SinkBatch { layout, log, id: batch_id, job };
        self.log.lock().prepare(batch_id)?;
        if std::mem::take(&mut self.is_first_batch_of_run) {
            remove_files_of(&job.to_string(), &self.layout.root)?;
        }
        Ok(Arc::new(batch))
    }
}

struct SinkBatch {
    layout: Arc<Layout>,
    log: Arc<Mutex<Log>>,
    id: u64,
    job: Uuid,
}

impl DynWriter for SinkBatch {
    fn write(&self, rows: Batches, task: &Context) -> Result<Opaque> {
        let (layout, keep_schema) = (&self.layout, self.id == 0 && task.partition() == 0);
        Opaque::encode(&write_task(layout, &layout.root, self.job, keep_schema, rows, task)?)
    }

    fn commit(&self, messages: &[Opaque], _: &Context) -> Result<()> {
        let files =
            messages.iter().map(Opaque::decode).collect::<Result<Vec<Vec<String>>>>()?.concat();
        sync_files(&self.layout.root, &files)?;
        let lines = files.iter().map(|file| entry::line(&self.layout.root.join(file)));
        self.log.lock().append(self.id, &lines.collect::<Result<String>>()?)
    }

    fn abort(&self, _: &[Option<Opaque>], _: &Context) -> Result<()> {
        // A commit can fail after its entry has become visible.
        if self.log.lock().has(self.id)? {
            return Ok(());
        }
        remove_files_of(&self.job.to_string(), &self.layout.root)
    }
}

/// Deletes the files of a batch that is not in the log, so that a reader that ignores the log does
/// not see their rows twice.
fn remove_files_of(job: &str, folder: &Path) -> Result<()> {
    for entry in location::entries(folder)? {
        let (name, path) = (entry.file_name(), entry.path());
        let name = name.to_string_lossy();
        if name.contains('=') && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_files_of(job, &path)?;
        } else if name.starts_with("part-") && name.contains(job) {
            fs::remove_file(&path).map_err(|cause| Error::io("delete", &path, cause))?;
        }
    }
    Ok(())
}

//! Keeping listings and commits of one folder apart, across processes.
//!
//! Both lock the folder itself, so a reader needs no right to write, and a killed process leaves
//! no lock behind. A commit's lock is exclusive, and a listing's shared.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use sumber::{Context, Error, Result};

use super::WORK_AREA;
use super::journal::Places;
use super::staging::{recover, tidy};
use crate::files::location::{self, if_present};

const PATIENCE: Duration = Duration::from_secs(600);

/// A lock on a file or a folder.
pub(super) struct Lock(File);

impl Lock {
    /// Takes the exclusive lock, unless somebody has a lock.
    pub fn try_exclusive(file: File, path: &Path) -> Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", path, cause)),
        }
    }

    /// Waits for the exclusive lock on a folder, unless the folder is gone.
    pub fn exclusive(folder: &Path, cx: &Context) -> Result<Option<Self>> {
        let start = Instant::now();
        while let Some(file) =
            if_present(File::open(folder)).map_err(|e| Error::io("lock", folder, e))?
        {
            match Self::try_exclusive(file, folder)? {
                Some(lock) if lock.is_on(folder)? => return Ok(Some(lock)),
                _ => wait(start, folder, cx)?,
            }
        }
        Ok(None)
    }

    /// The folder may have been deleted and made again since it was opened.
    fn is_on(&self, folder: &Path) -> Result<bool> {
        let locked = self.0.metadata().map_err(|cause| Error::io("lock", folder, cause))?;
        Ok(location::metadata(folder)?.is_some_and(|named| named.ino() == locked.ino()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough if the host program has forked meanwhile.
        let _ = self.0.unlock();
    }
}

fn wait(start: Instant, folder: &Path, cx: &Context) -> Result<()> {
    if start.elapsed() > PATIENCE {
        return Err(Error::io("lock", folder, "another process has held it for ten minutes"));
    }
    cx.cancel()
        .sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)))
}

/// While it lives, no write is half published in the folders that it covers.
pub(in crate::files) struct Pause {
    _locks: Vec<Lock>,
}

impl Pause {
    /// Covers one folder, after undoing what a killed write left there.
    pub fn in_folder(folder: &Path, cx: &Context) -> Result<Self> {
        Ok(Self { _locks: share(folder, cx)?.into_iter().collect() })
    }

    /// Covers a path and every folder above it, as any of them may be a write's output.
    pub fn down_to(path: &Path, cx: &Context) -> Result<Self> {
        let mut folders: Vec<&Path> = path.ancestors().collect();
        folders.reverse();
        let locks = folders.into_iter().filter(|folder| folder.is_dir()).map(|f| share(f, cx));
        Ok(Self { _locks: locks.filter_map(Result::transpose).collect::<Result<_>>()? })
    }
}

fn share(folder: &Path, cx: &Context) -> Result<Option<Lock>> {
    let (start, area) = (Instant::now(), folder.join(WORK_AREA));
    loop {
        if area.is_dir()
            && let Ok(file) = File::open(folder)
            && let Some(_lock) = Lock::try_exclusive(file, folder)?
        {
            tidy(folder, recover(folder)?);
        }
        // A folder above the data need not be readable, and listing reports any other.
        let Ok(file) = File::open(folder) else {
            return Ok(None);
        };
        match file.try_lock_shared() {
            Ok(()) => {
                let lock = Lock(file);
                if !Places::all_in(folder)?.iter().any(Places::is_half_published) {
                    return Ok(Some(lock));
                }
            }
            Err(TryLockError::WouldBlock) if area.is_dir() => {}
            // The lock is another program's, such as flock(1), or this disk has none.
            Err(_) => return Ok(None),
        }
        wait(start, folder, cx)?;
    }
}

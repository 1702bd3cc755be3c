//! The bytes of a new data file, written through `object_store`.

use std::io::{self, Write};

use futures::executor::block_on;
use object_store::{MultipartUpload, ObjectStoreExt};
use sumber::{Error, Result};

use super::compression::Compressor;
use super::input::locate;
use super::{Compression, Encoding};

/// Stores want parts of at least 5 MiB.
const PART: usize = 5 << 20;

/// A new file, which exists once it is finished. A small one holds no descriptor until then.
pub(crate) struct OutputFile {
    path: String,
    pending: Vec<u8>,
    upload: Option<Box<dyn MultipartUpload>>,
}

impl OutputFile {
    /// A file at an absolute path. Its folders are made as needed.
    pub fn new(path: String) -> Self {
        Self { path, pending: Vec::new(), upload: None }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Completes the file.
    pub fn finish(mut self) -> Result<()> {
        let finished = block_on(async {
            let rest = std::mem::take(&mut self.pending).into();
            if let Some(upload) = &mut self.upload {
                upload.put_part(rest).await?;
                return upload.complete().await;
            }
            let (store, location) = locate(&self.path)?;
            store.put(&location, rest).await
        });
        finished.map(drop).map_err(|cause| Error::io("write", &self.path, cause))
    }

    async fn send_part(&mut self) -> object_store::Result<()> {
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => {
                let (store, location) = locate(&self.path)?;
                none.insert(store.put_multipart(&location).await?)
            }
        };
        upload.put_part(std::mem::take(&mut self.pending).into()).await
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() >= PART {
            block_on(self.send_part()).map_err(io::Error::other)?;
        }
        self.pending.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A new file of text, encoded and compressed.
pub(crate) struct TextOutput {
    path: String,
    encoding: Encoding,
    compressor: Compressor<OutputFile>,
}

impl TextOutput {
    pub fn new(output: OutputFile, compression: Compression, encoding: Encoding) -> Result<Self> {
        let path = output.path.clone();
        let compressor = compression.compress(output).map_err(|e| Error::io("write", &path, e))?;
        let mut text = Self { path, encoding, compressor };
        if encoding == Encoding::Utf16 {
            text.write("\u{feff}")?;
        }
        Ok(text)
    }

    /// Adds text. Pass a whole batch's at once.
    pub fn write(&mut self, text: &str) -> Result<()> {
        let bytes = self.encoding.encode(text)?;
        self.compressor.write_all(&bytes).map_err(|cause| Error::io("write", &self.path, cause))
    }

    /// Completes the file.
    pub fn finish(self) -> Result<()> {
        self.compressor.finish().map_err(|cause| Error::io("write", &self.path, cause))?.finish()
    }
}

//! Splitting a file into lines, as Hadoop does.

use memchr::{memchr2, memmem};
use sumber::{Context, Options, Result};

use super::encoding::TextInput;
use super::{Compression, Encoding, InputFile};

/// The options `encoding` and `lineSep`.
#[derive(Clone, Debug)]
pub(crate) struct LineFormat {
    pub encoding: Encoding,
    /// What ends a line. Without it, any of CR, LF and CRLF does.
    pub separator: Option<String>,
}

impl LineFormat {
    pub fn from_options(options: &Options, cx: &Context) -> Result<Self> {
        let separator = options.get("lineSep").map(String::from);
        if separator.as_deref() == Some("") {
            return Err(options.invalid("lineSep", "'lineSep' cannot be an empty string"));
        }
        Ok(Self { encoding: Encoding::from_options(options, cx)?, separator })
    }

    /// What a writer ends its lines with.
    pub fn ending(&self) -> &str {
        self.separator.as_deref().unwrap_or("\n")
    }

    /// Whether the start of a line can be found from any byte of this file.
    pub fn can_split(&self, file: &InputFile) -> bool {
        self.boundary().is_some() && Compression::of_file(file.name()) == Compression::None
    }

    /// A byte after which a line is sure to start.
    fn boundary(&self) -> Option<u8> {
        match self.ending().as_bytes() {
            &[byte] if self.encoding.keeps_ascii() => Some(byte),
            _ => None,
        }
    }
}

/// The lines that start in a file's range, without their endings or a byte-order mark.
pub(crate) struct Lines {
    input: TextInput,
    separator: Option<memmem::Finder<'static>>,
    text: String,
    /// Where in `text` the next line starts.
    start: usize,
    /// Its ending does not start before this place.
    searched: usize,
    ended: bool,
}

impl Lines {
    pub fn open(file: &InputFile, format: &LineFormat) -> Result<Self> {
        let file = match format.boundary() {
            Some(byte) => file.aligned_after(byte)?,
            None => file.clone(),
        };
        Ok(Self {
            input: TextInput::open(&file, format.encoding)?,
            separator: format.separator.as_ref().map(|s| memmem::Finder::new(s).into_owned()),
            text: String::new(),
            start: 0,
            searched: 0,
            ended: false,
        })
    }

    /// The next line. Blank lines count, and the last line needs no ending.
    pub fn next_line(&mut self) -> Result<Option<&str>> {
        loop {
            let start = self.start;
            if let Some((end, width)) = self.find_ending() {
                self.start = end + width;
                self.searched = self.start;
                return Ok(Some(&self.text[start..end]));
            }
            if self.ended {
                (self.start, self.searched) = (self.text.len(), self.text.len());
                return Ok(Some(&self.text[start..]).filter(|rest| !rest.is_empty()));
            }
            self.text.drain(..start);
            self.start = 0;
            // An ending may lie across two pieces.
            let overlap = self.separator.as_ref().map_or(1, |finder| finder.needle().len());
            self.searched = self.text.len().saturating_sub(overlap);
            self.ended = !self.input.read_into(&mut self.text)?;
        }
    }

    /// The place and the width of the next line ending.
    fn find_ending(&self) -> Option<(usize, usize)> {
        let rest = &self.text.as_bytes()[self.searched..];
        if let Some(finder) = &self.separator {
            return Some((self.searched + finder.find(rest)?, finder.needle().len()));
        }
        let at = memchr2(b'\n', b'\r', rest)?;
        match rest[at..] {
            [b'\r', b'\n', ..] => Some((self.searched + at, 2)),
            [b'\r'] if !self.ended => None,
            _ => Some((self.searched + at, 1)),
        }
    }
}

use std::{
    fmt,
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use thalweg_log::locked_files;
use thalweg_wire::limits::MAX_FILE_BYTES;

use crate::{Error, checkpoint::Unread, fetch::Replied, naming::label_of};

/// A file to ingest: its name, and where its bytes are.
pub struct File<'a> {
    pub(crate) label: Option<String>,
    pub(crate) bytes: Bytes<'a>,
    pub(crate) progress: Box<dyn Fn(f64) + Send + 'a>,
    pub(crate) bookmark: Option<Unread>,
    pub(crate) modified: Option<SystemTime>,
    pub(crate) reply: Option<Replied>,
}

pub(crate) enum Bytes<'a> {
    /// It is opened only to be read, by when the store is open and its own files are known.
    At(PathBuf),
    Reader(Box<dyn Read + Send + 'a>),
    #[cfg(feature = "arrow")]
    Frame(thalweg_formats::Frame),
}

impl<'a> File<'a> {
    /// A file of this name, which goes in its pass's record.
    pub fn new(label: impl Into<String>, bytes: impl Read + Send + 'a) -> Self {
        Self { label: Some(label.into()), ..Self::unnamed(bytes) }
    }

    /// Bytes with no name, which need a [`source`](crate::FileOptions::source).
    pub fn unnamed(bytes: impl Read + Send + 'a) -> Self {
        Self::of(None, Bytes::Reader(Box::new(bytes)))
    }

    /// A data frame, which has no name and so needs a [`source`](crate::FileOptions::source).
    #[cfg(feature = "arrow")]
    pub fn of_frame(frame: thalweg_formats::Frame) -> Self {
        Self::of(None, Bytes::Frame(frame))
    }

    /// The file at `path`, if there is one.
    pub fn at(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let about = path.metadata().map_err(Error::Open)?;
        let refusal = if about.is_dir() {
            "it is a folder; name the files in it".to_owned()
        } else if about.len() > MAX_FILE_BYTES {
            format!("the file is over the limit of {MAX_FILE_BYTES} bytes")
        } else {
            let file = Self::of(Some(label_of(path)), Bytes::At(path.to_owned()));
            return Ok(Self { modified: about.modified().ok(), ..file });
        };
        Err(thalweg_formats::Error::File(refusal).into())
    }

    fn of(label: Option<String>, bytes: Bytes<'a>) -> Self {
        Self {
            label,
            bytes,
            progress: Box::new(|_| {}),
            bookmark: None,
            modified: None,
            reply: None,
        }
    }

    /// Has `progress` told now and then what share of the rows is read, from 0 to 1.
    #[must_use]
    pub fn on_progress(self, progress: impl Fn(f64) + Send + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Its name, if it has one.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

impl<'a> Bytes<'a> {
    pub(crate) fn open(self) -> io::Result<Box<dyn Read + Send + 'a>> {
        match self {
            Self::At(path) => Ok(Box::new(locked_files::open(&path)?)),
            Self::Reader(reader) => Ok(reader),
            #[cfg(feature = "arrow")]
            Self::Frame(_) => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "this takes a file, and not a frame",
            )),
        }
    }
}

impl fmt::Debug for File<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("label", &self.label).finish_non_exhaustive()
    }
}

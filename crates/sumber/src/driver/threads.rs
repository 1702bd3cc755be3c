//! The threads that queries run on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, JoinHandle};

use crate::{Error, ErrorClass, Result};

/// Plans and expressions are walked by recursion. This holds the deepest that Sumber's limits
/// allow, in an unoptimized build too. It is address space: only what is used takes memory.
pub const STACK_SIZE: usize = 512 << 20;

/// Starts a thread with a stack of [`STACK_SIZE`].
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    builder(name).spawn(work).map_err(cannot_start)
}

pub(super) fn builder(name: &str) -> Builder {
    Builder::new().name(name.into()).stack_size(STACK_SIZE)
}

pub(super) fn cannot_start(cause: std::io::Error) -> Error {
    let message = format!("Cannot start a thread: {cause}");
    Error::new(ErrorClass::Execution, "IO_ERROR", message)
}

/// Turns a panic, in a Rust connector say, into the failure of one task.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(Error::internal(format!("A task panicked: {}", text.unwrap_or("no message"))))
    })
}

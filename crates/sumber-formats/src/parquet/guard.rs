//! The `parquet` crate panics on some damaged pages. That is the file's fault, and no crash.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Calls the decoder. Its panic becomes an error, and is not printed. Any other still is.
pub(super) fn decode<T, E: Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !DECODING.get() {
                report(info);
            }
        }));
    });
    DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    DECODING.set(false);
    outcome.map_err(|_| "it cannot be decoded")?.map_err(|cause| cause.to_string())
}

//! The built-in ends of streams that are not files.

mod console;
mod memory;
mod rate;

pub(crate) use console::Console;
pub use memory::MemoryTable;
pub(crate) use rate::Rate;

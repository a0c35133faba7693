//! The module `thalweg._native`. It passes JSON and frames between the facade and the Python code in
//! `python/thalweg`, which is what users call.

mod database;
mod error;
mod events;
mod frame;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod own_locks;
mod record;
mod runtime;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<database::Database>()?;
    module.add_class::<events::Follower>()?;
    module.add_class::<frame::Frame>()?;
    module.add_class::<work::Worker>()?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}

/// Runs the `thalweg` command, and returns its exit code.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| thalweg_cli::run_command(arguments))
}

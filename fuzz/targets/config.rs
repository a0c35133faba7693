//! Any configuration gives an error or is taken, with its templates, queries, schedules and globs.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = thalweg_server::Config::parse(text, "thalweg.toml");
});

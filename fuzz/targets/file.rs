//! Any bytes as a file give an error, or a pass that a store accepts.
#![no_main]

mod reading;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // A first line such as `!zone=Europe/Berlin` is an option.
    let mut options = thalweg_formats::Options::default();
    let mut rest = file;
    while let Some(line) =
        rest.strip_prefix(b"!").and_then(|rest| rest.split(|&byte| byte == b'\n').next())
    {
        if let Some((name, value)) = String::from_utf8_lossy(line).split_once('=') {
            _ = options.set(name, value);
        }
        rest = rest.get(line.len() + 2..).unwrap_or_default();
    }
    reading::read(options, rest);
});

use thalweg_formats::{Options, Reader, Window};

pub(crate) fn read(options: Options, file: &[u8]) {
    let Ok(parsed) = Reader::new("source", options).read(file) else { return };
    // This checks all that a store would.
    parsed.into_pass(Window::File).unwrap().stamp().unwrap();
}

use thalweg_formats::{Options, Reader, Window, Zone};

pub(crate) fn read(options: Options, file: &[u8]) {
    let reader = Reader::new("source", options).default_zone(Some(Zone::UTC));
    let Ok(parsed) = reader.read(file) else { return };
    // This checks all that a store would.
    thalweg_ingest::stamp(&mut parsed.into_pass(Window::File).unwrap()).unwrap();
}

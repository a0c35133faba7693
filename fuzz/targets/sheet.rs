//! The same for the XML of a sheet, which changing the bytes of a zip file would never reach.
#![no_main]

mod reading;

use std::io::{Cursor, Write};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

const PARTS: [(&str, &str); 6] = [
    ("[Content_Types].xml", "<Types/>"),
    (
        "_rels/.rels",
        r#"<Relationships><Relationship Id="a" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>"#,
    ),
    ("xl/workbook.xml", r#"<workbook><sheets><sheet name="a" r:id="b"/></sheets></workbook>"#),
    (
        "xl/_rels/workbook.xml.rels",
        r#"<Relationships><Relationship Id="b" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet" Target="worksheets/a.xml"/></Relationships>"#,
    ),
    ("xl/sharedStrings.xml", "<sst><si><t>time</t></si></sst>"),
    (
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#,
    ),
];

libfuzzer_sys::fuzz_target!(|sheet: &[u8]| {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let parts = PARTS.map(|(name, xml)| (name, xml.as_bytes()));
    for (name, xml) in parts.into_iter().chain([("xl/worksheets/a.xml", sheet)]) {
        zip.start_file(name, stored).unwrap();
        zip.write_all(xml).unwrap();
    }
    reading::read(Default::default(), zip.finish().unwrap().get_ref());
});

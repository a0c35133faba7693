//! The document, before a validator that is not ours.

use std::process::{Command, Output};

use super::*;

#[tokio::test]
#[ignore = "needs openapi-spec-validator"]
async fn the_document_is_valid_and_would_not_be_with_a_description_missing() {
    let validator = thalweg_test_servers::require("openapi-spec-validator");
    let validate = |document: &Value| {
        let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
        std::fs::write(&file, document.to_string()).unwrap();
        let Output { status, stdout, stderr } =
            Command::new(&validator).arg(file.path()).output().unwrap();
        (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
    };

    let mut document = Node::new().await.ok("", "GET /openapi.json").await;
    let (is_valid, said) = validate(&document);
    assert!(is_valid, "{said}");

    document["paths"]["/v1/me"]["get"]["responses"]["200"] = json!({});
    let (is_valid, said) = validate(&document);
    assert!(!is_valid && said.contains("description"), "{said}");
}

//! What the OpenAPI document says beyond its routes.

use serde_json::json;
use thalweg_api::Problem;
use thalweg_formats::Described;
use thalweg_sources::FileOptions;
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Thalweg",
        version = "1",
        description = "A durable change log and the layers around it. Names go in the query, since \
                       they may hold `/`. In a pattern, `*` matches any text. A list shows \
                       only what its caller's grants cover."
    ),
    components(schemas(Problem))
)]
struct Base;

/// Adds what every route has in common: its errors, its token, and the description that
/// OpenAPI requires of each response.
pub(super) fn complete(routes: utoipa::openapi::OpenApi) -> String {
    let mut document = json!(Base::openapi().merge_from(routes));
    document["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    document["security"] = json!([{ "token": [] }]);
    let upload = &mut document["paths"]["/v1/files"]["post"]["parameters"];
    upload
        .as_array_mut()
        .into_iter()
        .for_each(|known| known.extend(FileOptions::described().map(parameter)));
    let export = &mut document["paths"]["/v1/export"]["get"]["parameters"];
    let options = || thalweg_export::Options::DESCRIBED.iter().map(parameter);
    export.as_array_mut().into_iter().for_each(|known| known.extend(options()));
    let problem = json!({
        "description": "An error, with a stable `code`",
        "content": { "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } },
    });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in
        paths.filter_map(|path| path.as_object_mut()).flat_map(|path| path.values_mut())
    {
        for (status, response) in operation["responses"].as_object_mut().into_iter().flatten() {
            let words = if status == "204" { "It is done" } else { "The answer" };
            response["description"] = json!(words);
        }
        operation["responses"]["default"] = problem.clone();
    }
    format!("{document:#}\n")
}

fn parameter(option: &Described) -> serde_json::Value {
    let text = json!({ "type": if option.value.is_empty() { "boolean" } else { "string" } });
    let schema = if option.repeats { json!({ "type": "array", "items": text }) } else { text };
    json!({ "name": option.name, "in": "query", "description": option.help, "schema": schema })
}

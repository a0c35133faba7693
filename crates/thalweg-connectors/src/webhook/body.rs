//! What a webhook posts.

use serde_json::{Value, json, value::RawValue};
use thalweg_feed::Unit;

use crate::Error;

const OF_A_NOTICE: [&str; 8] =
    ["kind", "source", "at", "message", "ended", "stream", "offset", "data"];

/// JSON whose strings have blanks. They are filled after it is parsed, so no value can break out of its string.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct BodyTemplate(Value);

impl BodyTemplate {
    pub(super) fn parse(json: &str) -> Result<Self, Error> {
        serde_json::from_str(json).map(Self).map_err(|error| {
            Error::new(format_args!(r#"it must be JSON with its blanks in strings, as {{"text": "{{message}}"}} is: {error}"#))
        })
    }

    /// Fails if it has a blank that no notice would fill, since that is a mistake of spelling.
    pub(super) fn check_for_notices(&self) -> Result<(), Error> {
        let mut unknown = None;
        fill(&mut self.0.clone(), &mut |path| {
            let field = path.strip_prefix("data.").unwrap_or(path).split('.').next();
            if !field.is_some_and(|field| OF_A_NOTICE.contains(&field)) {
                unknown.get_or_insert(path.to_owned());
            }
            String::new()
        });
        let Some(path) = unknown else { return Ok(()) };
        let known = OF_A_NOTICE.join(", ");
        Err(Error::new(format_args!("a notice has no {{{path}}}; the blanks are {known}")))
    }
}

pub(super) fn of(unit: &Unit, template: Option<&BodyTemplate>) -> String {
    // A route names a unit `<stream>@<offset>`. One that was pushed by hand may have any name and body.
    let (stream, offset) = unit.id.rsplit_once('@').unwrap_or((&unit.id, ""));
    let offset = offset.parse::<i64>().ok();
    let text = String::from_utf8_lossy(&unit.body);
    let data = serde_json::from_str::<&RawValue>(&text)
        .map_or_else(|_| json!(text).to_string(), ToString::to_string);
    let Some(BodyTemplate(template)) = template else {
        return format!(r#"{{"type":{},"offset":{},"data":{data}}}"#, json!(stream), json!(offset));
    };

    let payload: Value = serde_json::from_str(&data).unwrap_or_default();
    let mut value_of = |path: &str| {
        let inside = path.strip_prefix("data.").unwrap_or(path);
        match (path, payload.pointer(&format!("/{}", inside.replace('.', "/")))) {
            ("stream", _) => stream.to_owned(),
            ("offset", _) => offset.map(|offset| offset.to_string()).unwrap_or_default(),
            ("data", _) => payload.as_str().unwrap_or(&data).to_owned(),
            (_, Some(Value::String(text))) => text.clone(),
            (_, None | Some(Value::Null)) => String::new(),
            (_, Some(other)) => other.to_string(),
        }
    };
    let mut body = template.clone();
    fill(&mut body, &mut value_of);
    body.to_string()
}

fn fill(json: &mut Value, value_of: &mut dyn FnMut(&str) -> String) {
    match json {
        Value::Array(elements) => elements.iter_mut().for_each(|element| fill(element, value_of)),
        Value::Object(members) => members.values_mut().for_each(|member| fill(member, value_of)),
        Value::String(text) => {
            let is_path = |path: &str| {
                !path.is_empty() && path.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
            };
            let mut pieces = text.split('{');
            let mut filled = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                filled += &match piece.split_once('}') {
                    Some((path, rest)) if is_path(path) => value_of(path) + rest,
                    _ => format!("{{{piece}"),
                };
            }
            *text = filled;
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_that_no_notice_fills_is_named() {
        let check =
            |text| BodyTemplate::parse(&json!({ "a": [text] }).to_string())?.check_for_notices();
        check("{source} {data.kind} {ended.0} {stream} { x }").unwrap();
        assert!(check("{source}: {mesage}").unwrap_err().to_string().contains("{mesage}"));
    }

    #[test]
    fn a_value_stays_inside_its_string_and_is_not_filled_again() {
        let message = "\"}, \\ {stream}\n";
        let payload = json!({ "message": message, "touched": { "n": 2 } });
        let unit = Unit::new("a@b@7", payload.to_string().into());
        let template = BodyTemplate::parse(
            r#"{"a": ["{stream} {offset}: {message}{none} {touched.n} { x }"], "n": 1}"#,
        )
        .unwrap();
        let posted = |template| serde_json::from_str::<Value>(&of(&unit, template)).unwrap();
        assert_eq!(
            posted(Some(&template)),
            json!({ "a": [format!("a@b 7: {message} 2 {{ x }}")], "n": 1 })
        );
        assert_eq!(posted(None), json!({ "type": "a@b", "offset": 7, "data": payload }));
    }
}

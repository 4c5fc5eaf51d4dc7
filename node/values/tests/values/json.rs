//! JSON as the body of a message.

use duologue_documents::json::{Schema, check_document};
use duologue_values::{ErrorKind, Text};

fn nested(levels: usize, core: &str) -> Vec<u8> {
    format!("{}{core}{}", "[".repeat(levels), "]".repeat(levels)).into_bytes()
}

/// Definitions `0` to `links`, each but the last made by `link` from a reference to the next.
fn chain(links: usize, link: impl Fn(&str) -> String, last: &str) -> String {
    let reference = |number: usize| format!(r##"{{"$ref":"#/$defs/{number}"}}"##);
    let definitions: String = (0..links).map(|n| format!(r#""{n}":{},"#, link(&reference(n + 1)))).collect();
    format!(r##"{{"$ref":"#/$defs/0","$defs":{{{definitions}"{links}":{last}}}}}"##)
}

#[test]
fn a_body_is_any_value_in_either_encoding() {
    for text in ["1", "null", r#""é\ud800""#, r#" {"a":[-0.5e+3,true],"a":1e999} "#, "\u{FEFF}[]"] {
        check_document(text.as_bytes()).unwrap();
        check_document(&Text::from(text).to_utf16le()).unwrap();
    }
    for text in ["", "01", "1.", "[1,]", "{,}", "{1:2}", "[] []", "\"\n\"", r#""\é""#, r#""\u12é""#, "nul", "é"] {
        assert!(check_document(text.as_bytes()).unwrap_err().is(ErrorKind::MalformedJson), "{text}");
    }
    assert!(check_document(b"\"\xFF\"").is_err());
    check_document(&nested(128, "1")).unwrap();
    assert!(check_document(&nested(129, "")).unwrap_err().is(ErrorKind::JsonNestedTooDeeply));
}

#[test]
fn a_violation_names_the_path_and_the_rule() {
    fn shared(schema: Schema) -> impl Send + Sync + std::ops::Deref<Target = Schema> {
        Box::new(schema)
    }
    let text = r#"{"additionalProperties":{"items":{"properties":{"count":{"type":"integer","minimum":1}}}}}"#;
    let schema = shared(Schema::compile(text).unwrap());
    let complaint = |body: &str| schema.validate(body.as_bytes()).unwrap_err().message.clone();
    schema.validate(br#"{"lines":[{"count":1}]}"#).unwrap();
    assert!(complaint(r#"{"lines":[{},{},{"count":0}]}"#).contains("$.lines[2].count breaks the rule 'minimum'"));
    assert!(complaint(r#"{"7":[{"count":0}]}"#).contains(r#"$."7"[0].count"#));
    assert!(complaint(&format!(r#"{{"a":[{{"count":"{}"}}]}}"#, "é".repeat(9000))).chars().count() < 350);
    assert!(complaint(r#"{"a":[{"count":0,"count":1}]}"#).contains("twice"));
}

#[test]
fn a_failed_choice_is_reported_as_one() {
    let choice = r##"{"a/ b":{"oneOf":[{"items":{"type":"null"}},{"type":"array"}]},"c":{"$ref":"#/properties/a~1%20b/oneOf/0/items"}}"##;
    for rest in ["", r#","unevaluatedProperties":false"#, r#","$schema":"http://json-schema.org/draft-04/schema#""#] {
        let schema = Schema::compile(&format!(r#"{{"properties":{choice}{rest}}}"#)).unwrap();
        schema.validate(br#"{"a/ b":[1],"c":null}"#).unwrap();
        assert!(
            schema.validate(br#"{"a/ b":[]}"#).unwrap_err().message.contains(r#"$."a/ b" breaks the rule 'oneOf'"#)
        );
        assert!(schema.validate(br#"{"c":1}"#).unwrap_err().message.contains("$.c breaks the rule 'type'"));
    }
}

#[test]
fn unusable_schemas_are_refused() {
    let doubling = chain(14, |next| format!(r#"{{"allOf":[{next},{next}]}}"#), "true");
    for text in [
        "{",
        "1",
        r#"{"type":"whole"}"#,
        r#"{"$ref":"other.json"}"#,
        r#"{"$schema":"urn:unknown"}"#,
        r##"{"$ref":"#"}"##,
        r##"{"items":{"anyOf":[{"$ref":"#/items"}]}}"##,
        r#"{"pattern":"(a*)*\\1b"}"#,
        r#"{"pattern":"((a{999}){999}){999}"}"#,
        &chain(5000, str::to_owned, "true"),
        &doubling,
    ] {
        assert!(Schema::compile(text).unwrap_err().is(ErrorKind::BadJsonSchema), "{text}");
    }
}

#[test]
fn costly_schemas_end() {
    let pattern = Schema::compile(r#"{"pattern":"^(a+)+$"}"#).unwrap();
    assert!(pattern.validate(format!(r#""{}b""#, "a".repeat(9000)).as_bytes()).is_err());
    Schema::compile(&chain(2000, |next| format!(r#"{{"items":{next}}}"#), "true")).unwrap();

    let list = r##"{"type":"array","items":{"$ref":"#"}}"##;
    for text in [
        chain(29, str::to_owned, list),
        chain(14, |next| format!(r#"{{"anyOf":[{next}]}}"#), list),
        format!(r#"{{"allOf":[{list},{list}]}}"#),
        format!(r#"{{"anyOf":[{list}],"unevaluatedItems":false}}"#),
        format!(r#"{{"anyOf":[{list},{list}]}}"#),
        format!(r#"{{"anyOf":[{list},{list}],"unevaluatedItems":false}}"#),
        format!(r#"{{"oneOf":[{list},{{"allOf":[{list},false]}}]}}"#),
    ] {
        let schema = Schema::compile(&text).unwrap();
        schema.validate(&nested(128, "")).unwrap();
        assert!(schema.validate(&nested(128, "1")).is_err());
    }
}

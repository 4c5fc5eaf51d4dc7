//! The API is as its OpenAPI document says.

use anyhow::{Context, Result};
use duologue_cluster_tests::Cluster;
use serde_json::{Value, json};

use super::sending::NEWS;
use super::{Api, open_shop, text};

#[tokio::test]
async fn each_path_takes_head_with_get_and_refuses_other_methods() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, _) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    let mut paths = api.get("/openapi.json").await?.1["paths"].take();
    for path in ["/", "/openapi.json", "/console/main.js"] {
        paths[path] = json!({"get": {}});
    }
    for (path, methods) in paths.as_object().context("the document has no paths")? {
        let path = path.replace("{database}", "Shop").replace("{queue}", "Jobs").replace(['{', '}'], "");
        let expected = if methods["get"].is_null() { 405 } else { 200 };
        let statuses = [api.get_text(&path).await?.0, api.with(["--head"]).get_text(&path).await?.0];
        assert_eq!(statuses, [expected; 2], "{path}");
        for method in ["post", "put", "delete"].into_iter().filter(|method| methods[*method].is_null()) {
            let (status, answer) = api.with(["-i", "-X", &method.to_uppercase()]).get_text(&path).await?;
            assert!(status == 405 && answer.contains("\nallow: "), "{method} {path} gave {answer}");
        }
    }
    Ok(())
}

/// Each field of the schema must have a description, and the value must have just those fields. It may be null.
fn assert_described(value: &Value, schema: &Value, document: &Value, path: &str) {
    let choices = |schema: &Value| schema["oneOf"].as_array().cloned().unwrap_or_default();
    if let Some(pointer) = text(&schema["$ref"]).strip_prefix('#') {
        assert_described(value, document.pointer(pointer).expect(pointer), document, path);
    }
    for choice in choices(schema).iter().filter(|choice| choice["type"] != "null") {
        assert_described(value, choice, document, path);
    }
    if schema["items"].is_object() {
        for item in value.as_array().into_iter().flatten().chain([&Value::Null]) {
            assert_described(item, &schema["items"], document, path);
        }
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let has_text = choices(field).iter().chain([field]).any(|its| its["description"].is_string());
        assert!(has_text && (value.is_null() || value.get(name).is_some()), "{path}.{name}");
        assert_described(&value[name], field, document, &format!("{path}.{name}"));
    }
    let lists_fields = ["$ref", "oneOf", "additionalProperties"].into_iter().all(|key| schema[key].is_null());
    for name in value.as_object().filter(|_| lists_fields).into_iter().flat_map(|fields| fields.keys()) {
        assert!(schema["properties"][name].is_object(), "{path}.{name} is not in the document");
    }
}

#[tokio::test]
async fn the_openapi_document_describes_every_field_of_the_status() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run(&format!("{NEWS}; CREATE SUBSCRIPTION Held ON TOPIC 'Nowhere' TO SERVICE Till")).await?;
    sql.wait_for_count("duologue.held_messages", 1).await?;
    let (status, document) = (api.get("/v1/status").await?.1, api.get("/openapi.json").await?.1);
    let answer = &document["paths"]["/v1/status"]["get"]["responses"]["200"];
    assert_described(&status, &answer["content"]["application/json"]["schema"], &document, "status");
    Ok(())
}

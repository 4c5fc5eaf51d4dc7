//! The console's files, which are part of the binary.

use actix_web::{HttpResponse, web};
use rust_embed::RustEmbed;

use crate::error::Result;

#[derive(RustEmbed)]
#[folder = "console"]
struct Files;

pub async fn index() -> Result<HttpResponse> {
    serve("index.html").await
}

pub async fn file(name: web::Path<String>) -> Result<HttpResponse> {
    serve(&name).await
}

async fn serve(name: &str) -> Result<HttpResponse> {
    match Files::get(name) {
        Some(file) => Ok(HttpResponse::Ok().content_type(file.metadata.mimetype()).body(file.data.into_owned())),
        None => crate::unknown().await,
    }
}

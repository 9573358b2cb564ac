//! An OpenID Connect issuer that grants one client short-lived tokens, signed by `openssl`.

use std::path::Path;
use std::process::Command;

use askroute::contract::Time;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL};
use serde_json::json;

pub const TOKEN_SECONDS: i64 = 4;

/// The address under which it serves `/token` and `/keys`. `key` is a private RSA key with the usual exponent.
pub fn issuer(key: &Path, client: &'static str, secret: &str) -> String {
    let (key, claims_file) = (key.to_owned(), key.with_extension("claims"));
    let credentials = format!("Basic {}", BASE64_STANDARD.encode(format!("{client}:{secret}")));
    let openssl =
        |args: &[&str], files: &[&Path]| Command::new("openssl").args(args).args(files).output().unwrap().stdout;
    let modulus = openssl(&["rsa", "-noout", "-modulus", "-in"], &[&key]);
    let modulus = BASE64_URL.encode(hex::decode(modulus["Modulus=".len()..].trim_ascii()).unwrap());
    super::stand_in(move |path, authorization| match path {
        "/keys" => (200, json!({"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "e": "AQAB", "n": modulus}]})),
        "/token" if authorization == credentials => {
            let now = Time::now().millis() / 1000;
            let claims = json!({"iss": "tests", "aud": "kafka", "sub": client, "iat": now, "exp": now + TOKEN_SECONDS});
            let parts = [json!({"alg": "RS256", "kid": "1"}), claims].map(|part| BASE64_URL.encode(part.to_string()));
            std::fs::write(&claims_file, parts.join(".")).unwrap();
            let signature = BASE64_URL.encode(openssl(&["dgst", "-sha256", "-sign"], &[&key, &claims_file]));
            (200, json!({"access_token": format!("{}.{signature}", parts.join("."))}))
        }
        _ => (401, json!({"error": "invalid_client"})),
    })
}

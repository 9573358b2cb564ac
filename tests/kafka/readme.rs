//! The README's quick start, as a reader would paste it.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const INSTALL: &str = "cargo install --locked --path .\n";
const HTTP_ADDRESS: &str = "127.0.0.1:9464";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The binary under test stands in for the installed one, and the ports are free ones. Nothing else differs.
#[test]
fn the_quick_start_works_as_written() {
    let section = include_str!("../../README.md").split("\n## ").find(|it| it.starts_with("Quick start")).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    let script = String::from_iter(blocks).replace(HTTP_ADDRESS, &format!("127.0.0.1:{}", free_port()));
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts"), folder.path().join("scripts")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_askroute")).parent().unwrap();

    let output = Command::new("timeout")
        .args(["180", "bash", "-euo", "pipefail", "-c"])
        .arg(format!("trap 'jobs -p | xargs -r kill' EXIT\n{}", script.strip_prefix(INSTALL).unwrap()))
        .current_dir(&folder)
        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
        .env("KAFKA_DIR", folder.path().join("broker"))
        .env("KAFKA_PORT", free_port().to_string())
        .env("KAFKA_OWNER", std::process::id().to_string())
        .output()
        .unwrap();

    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    let lines = Vec::from_iter(printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    let routes = Vec::from_iter(lines.iter().filter_map(|line| line["route"].as_str()));
    assert_eq!((routes.first(), routes.last()), (Some(&"users"), Some(&"factual_qa")), "{printed}");
    assert!(lines.iter().any(|line| line["question_id"] == "q1" && line["uncertain"] == false), "{printed}");
    assert!(printed.contains(r#""explanation""#) && printed.contains(r#""revisions""#), "{printed}");
}

//! A row of a table, as the JSON of a thread.

use serde_json::Value;

use super::table::Cells;

pub fn holds_text(column: &str) -> bool {
    matches!(column, "title" | "body")
}

pub fn to_json(mut cells: Cells) -> Value {
    // A count, as some exports have, and not the answers themselves.
    cells.remove("answers");
    cells.iter().map(|(column, cell)| (column, value(column, cell))).collect()
}

fn value(column: &str, cell: &str) -> Value {
    match (column, cell.to_ascii_lowercase().as_str()) {
        ("tags", _) => {
            let tags = cell.split([',', ';', '|', '<', '>', '[', ']']).map(|tag| tag.trim().trim_matches(['"', '\'']));
            tags.filter(|tag| !tag.is_empty()).collect()
        }
        ("poll", "true" | "yes" | "1") => true.into(),
        ("poll", "false" | "no" | "0") => false.into(),
        _ => cell.into(),
    }
}

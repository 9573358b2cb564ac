//! A document as one page that loads nothing else and runs no script.

use quick_xml::escape::escape;

use super::{Document, Section};

impl Document {
    pub fn html(&self) -> String {
        let (title, summary, style) = (self.title, escape(&self.summary), include_str!("page.css"));
        let link = |(at, section): (usize, &Section)| format!("<a href=\"#s{at}\">{}</a> ", escape(&section.title));
        let links: String = self.sections.iter().enumerate().map(link).collect();
        let sections: String = self.sections.iter().enumerate().map(|(at, section)| section.html(at)).collect();
        format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title} · askroute</title>
<style>{style}</style>
</head>
<body>
<header><h1>{title}</h1><p>{summary}</p><nav>{links}</nav></header>
<main>
{sections}</main>
</body>
</html>
"#
        )
    }
}

impl Section {
    fn html(&self, number: usize) -> String {
        let row = |tag: &str, cells: Vec<String>| {
            let cell = |(column, text): (usize, String)| {
                let class = if self.is_text(column) { " class=\"text\"" } else { "" };
                format!("<{tag}{class}>{}</{tag}>", escape(text))
            };
            format!("<tr>{}</tr>\n", cells.into_iter().enumerate().map(cell).collect::<String>())
        };
        let head = row("th", self.columns.clone());
        let body: String =
            self.rows.iter().map(|cells| row("td", cells.iter().map(ToString::to_string).collect())).collect();
        let plot = self.plot.as_ref().map(|plot| plot.html(&self.title)).unwrap_or_default();
        let (title, note) = (escape(&self.title), escape(&self.note));
        format!(
            "<section id=\"s{number}\"><h2>{title}</h2><p>{note}</p><div class=\"parts\">\n\
             <div class=\"table\"><table><thead>{head}</thead><tbody>\n{body}</tbody></table></div>\n\
             {plot}</div></section>\n"
        )
    }
}

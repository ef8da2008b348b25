//! Puts the markup, the style, the data and the script in one file.

use std::io::Write;

use serde_json::Value;
use stackpipe_model::Result;

const MARKUP: &str = include_str!("../web/page.html");
const STYLE: &str = include_str!("../web/page.css");

/// The script's modules, each after those that it imports. They become one module, so no two may
/// declare the same name.
const MODULES: &[&str] = &[
    include_str!("../web/dom.js"),
    include_str!("../web/units.js"),
    include_str!("../web/colours.js"),
    include_str!("../web/address.js"),
    include_str!("../web/unpack.js"),
    include_str!("../web/views.js"),
    include_str!("../web/select.js"),
    include_str!("../web/functions.js"),
    include_str!("../web/branches.js"),
    include_str!("../web/command.js"),
    include_str!("../web/scene.js"),
    include_str!("../web/flame.js"),
    include_str!("../web/table.js"),
    include_str!("../web/findings.js"),
    include_str!("../web/lanes.js"),
    include_str!("../web/plot.js"),
    include_str!("../web/tips.js"),
    include_str!("../web/timeline.js"),
    include_str!("../web/toolbar.js"),
    include_str!("../web/frame.js"),
    include_str!("../web/main.js"),
];

/// Writes the page. `packed` gives the id and the Base64 text of each block of data.
pub(crate) fn write(
    about: &Value,
    packed: impl Iterator<Item = (String, String)>,
    out: &mut dyn Write,
) -> Result<()> {
    out.write_all(MARKUP.replace("/* page.css */", STYLE).as_bytes())?;
    // Without a `<`, no text can end its element or open a comment.
    let about = about.to_string().replace('<', "\\u003c");
    writeln!(out, r#"<script type="application/json" id="data-about">{about}</script>"#)?;
    for (id, text) in packed {
        writeln!(out, r#"<script type="text/plain" id="data-{id}">{text}</script>"#)?;
    }
    writeln!(out, r#"<script type="module">"#)?;
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if !line.starts_with("import ") {
            writeln!(out, "{line}")?;
        }
    }
    Ok(writeln!(out, "</script>")?)
}

//! Parquet holds what JSON Lines does, in typed columns.

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value, json};
use stackpipe_testkit::{Action, Script, Value as Logged};

use crate::support::{fixture, peer, sample, scratch, tool};
use crate::wall_clock::shop;

/// Each row of a Parquet file as an object.
pub fn rows_of(file: &[u8]) -> Vec<Value> {
    let folder = scratch();
    let reader = SerializedFileReader::try_from(folder.file("table", file).as_path()).unwrap();
    let object = |row: parquet::record::Row| {
        row.get_column_iter().map(|(name, field)| (name.clone(), json_of(field))).collect()
    };
    reader.get_row_iter(None).unwrap().map(|row| object(row.unwrap())).collect()
}

fn json_of(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => json!(truth),
        Field::Long(number) | Field::TimestampMicros(number) => json!(number),
        Field::ULong(number) => json!(number),
        Field::Double(number) => json!(number),
        Field::Str(text) => json!(text),
        Field::Bytes(bytes) => {
            bytes.data().iter().map(|it| format!("{it:02x}")).collect::<String>().into()
        }
        Field::ListInternal(list) => list.elements().iter().map(json_of).collect(),
        other => panic!("no column should hold {other:?}"),
    }
}

fn table(line: &str, input: impl AsRef<[u8]>) -> Vec<Value> {
    rows_of(&tool(line).args(["--to", "parquet"]).stdin(input).run().bytes())
}

fn log(script: &mut Script, name: &str, fields: &[(&str, Logged)]) {
    let fields = fields.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
    script.at(10).tid(44).does(Action::Logged {
        provider: "Oven".into(),
        name: name.into(),
        fields,
    });
}

#[test]
fn samples_have_the_rows_of_jsonl() {
    let demo = std::fs::read(fixture("demo.etl")).unwrap();
    for (flags, input) in [
        ("", &demo[..]),
        ("--view disk", &demo),
        ("--view blocked --timeline", &demo),
        ("", b"a;b 2.5\na -1.25\n"),
    ] {
        let line = format!("stack-fold {flags}");
        let expected = tool(&line).args(["--to", "jsonl"]).stdin(input).run().json_lines();
        assert!(expected.len() > 1);
        assert_eq!(table(&line, input), expected, "{flags}");
    }
}

#[test]
fn events_have_the_rows_of_jsonl() {
    let demo = std::fs::read(fixture("demo.etl")).unwrap();
    let expected = tool("etl-decode --stacks --to jsonl").stdin(&demo).run().json_lines();
    let rows = table("etl-decode --stacks", &demo);
    assert!(rows.len() > 1000 && rows.len() == expected.len());
    for (mut row, mut expected) in rows.into_iter().zip(expected) {
        row["fields"] = serde_json::from_str(row["fields"].as_str().unwrap()).unwrap();
        expected.as_object_mut().unwrap().entry("data").or_insert(Value::Null);
        expected["process"] = json!(expected["process"].as_str().filter(|name| !name.is_empty()));
        assert_eq!(row, expected);
    }
}

#[test]
fn chosen_fields_are_typed_columns_of_the_events_that_meet_the_conditions() {
    let mut script = shop();
    let text = |text: &str| Logged::Text(text.into());
    log(&mut script, "A", &[("Size", Logged::Unsigned(u64::MAX)), ("Name", text("rye"))]);
    log(&mut script, "A", &[("Size", Logged::Unsigned(1)), ("Name", text("bun"))]);
    log(&mut script, "B", &[("Size", Logged::Unsigned(7)), ("Mixed", Logged::Unsigned(5))]);
    log(&mut script, "C", &[("Size", Logged::Unsigned(8)), ("Mixed", text("five"))]);
    let line = "etl-decode --event Oven/* --fields Size,Name,Mixed --where Size>1";
    let rows = table(line, script.to_etl());
    let cells =
        rows.iter().map(|it| json!([it["name"], it["Size"], it["field_Name"], it["Mixed"]]));
    assert_eq!(
        Vec::from_iter(cells),
        [
            json!(["A", u64::MAX, "rye", null]),
            json!(["B", 7, null, "5"]),
            json!(["C", 8, null, "five"])
        ]
    );
}

#[test]
fn several_recordings_make_one_table_unless_a_field_changes_its_type() {
    let folder = scratch();
    for (name, value) in [("number", Logged::Unsigned(3)), ("text", Logged::Text("3".into()))] {
        let mut script = shop();
        log(&mut script, "Baked", &[("Loaves", value)]);
        folder.file(name, script.to_etl());
    }
    let run = |inputs: &str| {
        let line = format!("etl-decode --event Baked --fields Loaves -o all.parquet {inputs}");
        tool(&line).in_folder(folder.path("")).run()
    };
    run("text number").exits(0);
    run("number text").fails("`Loaves` have no type in common");
    assert_eq!(rows_of(&std::fs::read(folder.path("all.parquet")).unwrap()).len(), 2);
}

#[test]
fn an_empty_result_is_a_table_without_rows() {
    assert!(
        table("stack-fold --start 1000s", std::fs::read(fixture("demo.etl")).unwrap()).is_empty()
    );
}

#[test]
#[ignore = "needs python3 with duckdb, and STACKPIPE_SAMPLES"]
fn duckdb_reads_the_events_of_a_real_trace() {
    const QUERY: &str =
        "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()[0]))";
    let folder = scratch();
    let on_trace = |line: &str| {
        tool(line).arg(sample("etl/net.4.5.2.x64.etl.zip")).in_folder(folder.path("")).run()
    };
    let sql = |query| peer("python3").args(["-c", QUERY, query]).in_folder(folder.path("")).run();
    on_trace("etl-decode --stacks -o all.parquet").exits(0);
    on_trace("etl-decode --event DiskIO/Read --fields TransferSize -o reads.parquet").exits(0);
    let groups = sql("SELECT max(row_group_id) > 0 FROM parquet_metadata('all.parquet')");
    assert_eq!(groups.json(), json!([true]));

    let top = on_trace("stack-top --process Test.x64 --to json").json();
    let hottest = "SELECT stack[-1], count(*), sum(count(*)) OVER () FROM 'all.parquet' \
        WHERE name = 'Sample' AND process = 'Test.x64.exe' GROUP BY 1 ORDER BY 2 DESC";
    assert_eq!(
        sql(hottest).json(),
        json!([top["rows"][0]["name"], top["rows"][0]["self"], top["total"]])
    );
    let read =
        on_trace("stack-top --view disk --value bytes --label operation=Read --to json").json();
    let bytes = "SELECT sum(TransferSize), (SELECT sum((fields ->> 'TransferSize')::BIGINT) \
        FROM 'all.parquet' WHERE provider = 'DiskIO' AND name = 'Read') FROM 'reads.parquet'";
    assert_eq!(sql(bytes).json(), json!([read["total"], read["total"]]));
}

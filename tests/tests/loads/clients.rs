//! The other tests believe what the harness reads through each client.

use etlc_tests::engine;

#[test]
#[ignore = "needs database engines"]
fn cells_arrive_unchanged() {
    engine::each(|engine| {
        let texts = ["", "NULL", "two\nlines", "a\t<&>\"|,", " 仓 "];
        let list: Vec<_> = texts.iter().map(|text| format!("'{text}'")).collect();
        let rows = engine.query(&format!("select null, {}; select ''; select 2;", list.join(", "))).unwrap();
        let first = [None].into_iter().chain(texts.map(|text| Some(text.to_owned()))).collect();
        assert_eq!(rows, [first, vec![Some(String::new())], vec![Some("2".to_owned())]]);
        assert!(engine.query("select * from absent; select 1;").is_err());
    });
}

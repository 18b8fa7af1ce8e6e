//! A cell that holds an expression: a rule, a condition or a default.

use etlc_grammar::ast::Expr;

use super::grid::Cell;
use crate::{
    model::Code,
    syntax::{self, Fragment},
    text::{is_among, narrow, squeeze},
    types,
};

const DIRECT: &str = "direct directmapping directmap directmove directcopy copy move straightmove straightcopy asis \
                      passthrough onetoone 直接映射 直接取值 直接抽取 直接加载 直取 直抽 直传 直接 一对一 平移 原值 照搬";

/// Schedulers' names for the run date, as [`squeeze`] leaves them.
const RUN_DATE: &str =
    "rundate etldate etldt datadate datadt bizdate txdate batchdate ds dt 数据日期 跑批日期 批量日期";

pub fn is_direct(text: &str) -> bool {
    is_among(&squeeze(text), DIRECT) && !text.contains(['\'', '‘', '"']) || narrow(text) == "1:1"
}

/// A date as a cell may hold it, in ISO form.
pub fn date(text: &str) -> Option<String> {
    let digits: Vec<&str> = text.split(['-', '/']).collect();
    let [year, month, day] = digits[..] else { return None };
    let is_date = year.len() == 4
        && [year, month, day]
            .iter()
            .all(|part| (1..=4).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit()));
    is_date.then(|| format!("{year}-{month:0>2}-{day:0>2}"))
}

/// Turns `${etl_date}` and `'${etl_date}'` into `@run_date`. `None` if another variable is left, which as text would be
/// loaded or compared as it stands.
fn without_variables(text: &str) -> Option<String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let Some((name, after)) = after.split_once('}') else { break };
        let is_quoted = before.ends_with('\'') && after.starts_with('\'');
        let is_in_string = (out.matches('\'').count() + before.matches('\'').count()) % 2 == 1;
        if is_in_string && !is_quoted {
            out.push_str(&rest[..rest.len() - after.len()]);
            rest = after;
            continue;
        }
        if !is_among(&squeeze(name), RUN_DATE) {
            return None;
        }
        out.push_str(&before[..before.len() - usize::from(is_quoted)]);
        out.push_str("@run_date");
        rest = &after[usize::from(is_quoted)..];
    }
    Some(out + rest)
}

/// A cell's text with plain punctuation and the language's own run date.
pub fn normalise(text: &str) -> Option<String> {
    without_variables(narrow(text).trim_end_matches(';').trim())
}

/// The expression that a cell holds, less a leading `keyword`, and its type where the cell alone tells it.
pub fn parse(text: &str, keyword: &str) -> Option<(Fragment<Expr>, Option<&'static str>)> {
    let text = normalise(text)?;
    let text = strip_keyword(&text, keyword);
    let (text, ty) = match text.to_lowercase().as_str() {
        "sysdate" | "systimestamp" | "current_timestamp" | "current_timestamp()" | "getdate()" | "now()" => {
            ("now()".to_owned(), Some("timestamp"))
        }
        "@run_date" => (text.to_owned(), Some("date")),
        _ => date(text).map_or((text.to_owned(), None), |date| (format!("date '{date}'"), Some("date"))),
    };
    Some((syntax::expression(&text)?, ty))
}

pub fn strip_keyword<'a>(text: &'a str, keyword: &str) -> &'a str {
    match text.split_at_checked(keyword.len()) {
        Some((first, rest)) if first.eq_ignore_ascii_case(keyword) && rest.starts_with(char::is_whitespace) => {
            rest.trim_start()
        }
        _ => text,
    }
}

pub fn cast(code: Code, from: Option<&str>, to: Option<&str>) -> Code {
    match from.zip(to).and_then(|(from, to)| types::needed_cast(from, to)) {
        Some(ty) => code.wrap("cast(", &format!(" as {ty})")),
        None => code,
    }
}

/// A column's default. For text, a sheet need not quote a word.
pub fn constant(cell: &Cell, column_type: Option<&str>) -> Code {
    let is_word = cell.text.chars().all(char::is_alphanumeric) && !is_among(&squeeze(&cell.text), "null sysdate");
    if is_word && column_type.is_some_and(types::is_text) {
        return Code::new(format!("'{}'", cell.text), &cell.at);
    }
    match parse(&cell.text, "default").filter(|(expr, _)| syntax::columns(&expr.node).is_empty()) {
        Some((expr, ty)) => cast(Code::new(expr.slice(expr.node.span), &cell.at), ty, column_type),
        None => Code::todo(&cell.text, &cell.at, "this default is no constant; write it as one, such as 'N' or 0"),
    }
}

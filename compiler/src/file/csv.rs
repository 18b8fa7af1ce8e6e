//! Parses a CSV file in SQL, so that every engine reads it alike: no client's own reader can find a header under a
//! title, and some take a short row without complaint.
//!
//! Cut at each quote, the text's even pieces are inside quotes and its odd ones outside. In the odd ones, delimiters
//! and line ends become control characters. Joined again, the text splits plainly into rows and fields.

use std::collections::HashSet;

use super::{Reader, staged};
use crate::dialect::files::{CONTENT, FileOp, template};
use crate::ir::Type;
use crate::lower::column;
use crate::plan::Action;
use crate::sql::*;

const STRAY_QUOTE: char = '\u{1d}';
const ROW_END: char = '\u{1e}';
const FIELD_END: char = '\u{1f}';

/// The header is looked for in this many rows, and the delimiter in this many characters.
const TITLE_ROWS: i64 = 100;
const OPENING: u32 = 20_000;

/// Some engines cannot store a row of more text columns than this.
const MOST_STAGED_CELLS: usize = 300;

const N: Ident = Ident::plain("n");
const PART: Ident = Ident::plain("part");
const LINE: Ident = Ident::plain("line");
const FIELDS: Ident = Ident::plain("fields");
const WIDTH: Ident = Ident::plain("width");
const HAS_STRAY_QUOTE: Ident = Ident::plain("has_stray_quote");
const MISSING: Ident = Ident::plain("missing");
const MATCHES: Ident = Ident::plain("matches");
const DELIMITER: Ident = Ident::plain("delimiter");
const SEPARATOR: Ident = Ident::plain("gap");

const FILE: Ident = Ident::plain("f");
const PIECE: Ident = Ident::plain("p");
const ROW: Ident = Ident::plain("r");
const WANTED: Ident = Ident::plain("w");

impl Reader<'_> {
    /// Adds the steps that read and check the file, and returns the query of its typed rows.
    pub(super) fn csv(&self, actions: &mut Vec<Action>) -> Query {
        let fetch = Transfer::Fetch { stage: self.name("_text"), path: self.path(), encoding: self.encoding() };
        actions.extend([Action::Transfer(fetch), Action::Refuse(self.text_guards())]);
        let [delimiter, separator] = if self.file.header && self.file.delimiter.is_none() {
            actions.push(Action::Facts(self.name("_style"), self.find_separator()));
            [DELIMITER, SEPARATOR].map(|name| self.fact("_style", name, Type::Text))
        } else {
            [self.delimiter(); 2].map(character)
        };
        actions.push(staged(&self.name("_rows"), self.split_rows(self.marked_text(delimiter, separator))));
        actions.extend(self.file.header.then(|| Action::Facts(self.name("_header"), self.find_header())));
        actions.push(Action::Refuse(self.shape_guards()));

        let columns = || self.table.columns.iter().enumerate();
        let cells = columns().map(|(index, declared)| {
            let position = self.in_header(cell(index), index as i64 + 1);
            self.tidy(declared, self.call(FileOp::Field, [ROW.col(&FIELDS), position])).named(&cell(index))
        });
        let cells = self.staged_rows().select([ROW.col(&N).into()].into_iter().chain(cells)).filter(self.is_data());
        let is_view = self.table.columns.len() > MOST_STAGED_CELLS;
        actions.push(Action::Stage(Stage { is_view, ..Stage::new(&self.name("_cells"), cells) }));
        let typed = columns().map(|(index, declared)| {
            self.typed(declared, ROW.col(&cell(index)), Some(ROW.col(&N))).named(&column::name(declared))
        });
        Source::stage(&self.name("_cells"), &ROW).select(typed).into()
    }

    fn text_guards(&self) -> Vec<Guard> {
        let file = || Source::stage(&self.name("_text"), &FILE);
        let content = FILE.col(&CONTENT);
        let marks = [STRAY_QUOTE, ROW_END, FIELD_END].into_iter().filter(|&mark| mark != self.delimiter());
        let has_mark = any(marks.map(|mark| self.contains(content.clone(), character(mark))));
        let garbled = self.files.spell(FileOp::IsGarbled).map(|spelling| template(spelling, [content.clone()]));
        let encoding = self.file.encoding.as_deref().unwrap_or("UTF-8");
        let guards = [
            Some((
                !file().has(content.clone().not_null()),
                "ETL_MISSING_INPUT",
                " is missing or cannot be read".to_owned(),
            )),
            garbled.map(|garbled| (file().has(garbled), "ETL_BAD_FILE", format!(" is not {encoding} text"))),
            Some((
                file().has(has_mark),
                "ETL_BAD_FILE",
                " holds one of the control characters 29, 30 and 31".to_owned(),
            )),
        ];
        let guard = |(condition, code, cause): (Expr, &str, String)| Guard {
            condition,
            message: self.message(code, [text(cause)]),
        };
        guards.into_iter().flatten().map(guard).collect()
    }

    /// The first of the usual separators that sets off the first columns' names, or else the commonest. A separator is
    /// a delimiter, and perhaps a space.
    fn find_separator(&self) -> Query {
        const OPEN: Ident = Ident::plain("opening");
        let (candidate, opening) = (PIECE.col(&PART), FILE.col(&OPEN));
        let ends = [candidate.clone(), character('\r'), character('\n')];
        let names = ends.into_iter().fold(opening.clone(), |names, end| self.replace(names, end, character(FIELD_END)));
        let sets_off = all(self.table.columns.iter().take(2).map(|declared| {
            self.contains(self.enclosed(names.clone()), self.enclosed(text(declared.name.text.replace('"', ""))))
        }));
        // One name alone is set off by any of them.
        let usual = match self.table.columns.len() {
            1 => concat([character(self.delimiter()), text("x,x;x|x"), character('\t')]),
            _ => concat([text(", x; x,x;x|x"), character('\t')]),
        };
        let others = self.replace(opening, candidate.clone(), text("")).apply(Op::Length);
        let order_by = vec![case([(sets_off, int(0))], others).ascending(), PIECE.col(&N).ascending()];
        let items = [candidate.clone().apply(Op::Substring(1, 1)).named(&DELIMITER), candidate.named(&SEPARATOR)];
        let unquoted = self.replace(FILE.col(&CONTENT).apply(Op::Substring(1, OPENING)), text("\""), text(""));
        let opening = Source::query(Source::stage(&self.name("_text"), &FILE).select([unquoted.named(&OPEN)]), &FILE);
        let candidates = self.rows(FileOp::Split, [usual, text("x")], &PIECE).select(items).join(opening, TRUE);
        Query { order_by, limit: Some(1), ..candidates.into() }
    }

    /// The whole text, with control characters for its delimiters, line ends and stray quotes, and without its quoting.
    fn marked_text(&self, delimiter: Expr, separator: Expr) -> Expr {
        // With a line end before and after the text, its first and last pieces are like any other.
        let content = concat([character('\n'), FILE.col(&CONTENT), character('\n')]);
        let content = scalar(Source::stage(&self.name("_text"), &FILE).select([content]));
        let (piece, n) = (PIECE.col(&PART), PIECE.col(&N));
        let is_even = |number: Expr| call(Op::Remainder(Type::BigInt), [number, int(2)]).equals(int(0));
        let unspaced = match separator == delimiter {
            true => piece.clone(),
            false => self.replace(piece.clone(), separator, delimiter.clone()),
        };
        let [before, after] =
            [piece.clone().apply(Op::Substring(1, 1)), self.call(FileOp::LastCharacter, [unspaced.clone()])].map(
                |end| {
                    case(
                        [(end.among([delimiter.clone(), character('\n'), character('\r')]), text(""))],
                        character(STRAY_QUOTE),
                    )
                },
            );
        let ends = [concat([character('\r'), character('\n')]), character('\n'), character('\r')];
        let outside = ends.into_iter().fold(unspaced, |outside, end| self.replace(outside, end, character(ROW_END)));
        let outside = self.replace(outside, delimiter.clone(), character(FIELD_END));
        let branches = [
            (is_even(n.clone()), piece.clone()),
            (piece.clone().equals(text("")), text("\"")),
            (piece.equals(delimiter), character(FIELD_END)),
        ];
        let marked = case(branches, concat([before, outside, after]));
        let unclosed = case([(is_even(count_rows()), character(STRAY_QUOTE))], text(""));
        let marked = concat([self.call(FileOp::Join, [marked, n]), unclosed]);
        scalar(self.rows(FileOp::Split, [content, text("\"")], &PIECE).select([marked]))
    }

    /// The rows that are not blank, numbered as in a spreadsheet.
    fn split_rows(&self, marked: Expr) -> Select {
        let (piece, n) = (PIECE.col(&PART), PIECE.col(&N));
        let values = self.replace(piece.clone(), character(FIELD_END), text(""));
        let items = [
            (n.clone() - int(1)).named(&N),
            when(n.at_most(int(TITLE_ROWS + 1)), piece.clone()).named(&LINE),
            self.call(FileOp::Fields, [piece.clone(), character(FIELD_END)]).named(&FIELDS),
            (piece.clone().apply(Op::Length) - values.clone().apply(Op::Length) + int(1)).named(&WIDTH),
            flag(self.contains(piece, character(STRAY_QUOTE))).named(&HAS_STRAY_QUOTE),
        ];
        self.rows(FileOp::Split, [marked, character(ROW_END)], &PIECE)
            .select(items)
            .filter(values.apply(Op::Trim).unequal(text("")))
    }

    /// The first row that has the most of the columns' names, and where in it each one stands.
    fn find_header(&self) -> Query {
        const HEADER: Ident = Ident::plain("etlc_header");
        let names: Vec<_> = self.table.columns.iter().map(|declared| declared.name.text.as_str()).collect();
        let separator =
            [", ", " | "].into_iter().find(|separator| !names.concat().contains(separator.trim())).unwrap_or("\u{1f}");
        let wanted = || self.rows(FileOp::Split, [text(names.join(separator)), text(separator)], &WANTED);
        let row = [N, LINE, WIDTH].map(|name| ROW.col(&name));
        let rows = self.staged_rows().select(row.clone()).filter(ROW.col(&LINE).not_null());
        let best = Source::query(rows, &ROW).select(row.clone());
        let best = best
            .left_join(wanted(), self.contains(self.enclosed(ROW.col(&LINE)), self.enclosed(WANTED.col(&PART))))
            .group_by(row.into());
        let order_by = vec![WANTED.col(&N).apply(Op::Count).descending(), ROW.col(&N).ascending()];
        let best = Query { order_by, limit: Some(1), ..best.into() };

        let of_header = |name: &Ident| scalar(Source::named(&HEADER, &ROW).select([ROW.col(name)]));
        let least = |condition: Expr, value: Expr| when(condition, value).apply(Op::Min);
        let mut items: Vec<_> = [N, LINE, WIDTH].iter().map(|name| of_header(name).named(name)).collect();
        items.extend([least(PIECE.col(&N).null(), WANTED.col(&PART)).named(&MISSING), count_rows().named(&MATCHES)]);
        let position = |index: usize| {
            least(WANTED.col(&N).equals(int(index as i64 + 1)), PIECE.col(&N))
                .apply(Op::Typed(Type::SmallInt))
                .named(&cell(index))
        };
        items.extend((0..names.len()).map(position));
        let found = self.rows(FileOp::Split, [of_header(&LINE), character(FIELD_END)], &PIECE);
        let is_same = self.squeezed(PIECE.col(&PART)).equals(self.squeezed(WANTED.col(&PART)));
        best.then(&HEADER, wanted().select(items).left_join(found, is_same))
    }

    fn shape_guards(&self) -> Vec<Guard> {
        let number = |value: Expr| value.convert(Type::BigInt, Type::Text);
        let refuse =
            |condition: Expr, cause: Vec<Expr>| Guard { condition, message: self.message("ETL_BAD_FILE", cause) };
        let refuse_row = |is_bad: Expr, cause: Vec<Expr>| {
            let place = [text(", row "), number(ROW.col(&N))];
            let first = self.staged_rows().select([concat(place.into_iter().chain(cause))]).filter(is_bad.clone());
            let first = Query { order_by: vec![ROW.col(&N).ascending()], limit: Some(1), ..first.into() };
            refuse(self.staged_rows().has(is_bad), vec![scalar(first)])
        };
        let mut guards = Vec::new();
        let columns = self.table.columns.len() as i64;
        if self.file.header {
            let header = self.fact("_header", LINE, Type::Text).apply(Op::Substring(1, 300));
            let header = self.replace(
                self.replace(header, character(FIELD_END), text(", ")),
                character(STRAY_QUOTE),
                text("\""),
            );
            let missing = self.fact("_header", MISSING, Type::Text);
            guards.extend([
                refuse(self.in_header(N, 0).null(), vec![text(" has no header")]),
                refuse(
                    missing.clone().not_null(),
                    vec![text(" has no column "), missing, text("; its header is: "), header.clone()],
                ),
                refuse(
                    self.in_header(MATCHES, 0).above(int(columns)),
                    vec![text(" names a column twice; its header is: "), header],
                ),
            ]);
        }
        let has_stray_quote = ROW.col(&HAS_STRAY_QUOTE).equals(int(1)).and(ROW.col(&N).at_least(self.in_header(N, 0)));
        let width = self.in_header(WIDTH, columns);
        guards.extend([
            refuse_row(
                has_stray_quote,
                vec![text(": a quote is not closed, or stands inside a field without being doubled")],
            ),
            refuse_row(
                self.is_data().and(ROW.col(&WIDTH).unequal(width.clone())),
                vec![text(" has "), number(ROW.col(&WIDTH)), text(" fields, not "), number(width)],
            ),
        ]);
        guards
    }

    fn enclosed(&self, names: Expr) -> Expr {
        concat([character(FIELD_END), self.squeezed(names), character(FIELD_END)])
    }

    /// A name without its case, and without its spaces and underscores unless they tell two columns apart.
    fn squeezed(&self, name: Expr) -> Expr {
        let mut seen = HashSet::new();
        let stays_distinct = self
            .table
            .columns
            .iter()
            .all(|declared| seen.insert(declared.name.text.replace([' ', '_'], "").to_lowercase()));
        let ignored = if stays_distinct { &[" ", "_"][..] } else { &[] };
        ignored.iter().fold(name.apply(Op::Lower), |name, &ignored| self.replace(name, text(ignored), text("")))
    }

    fn is_data(&self) -> Expr {
        if self.file.header { ROW.col(&N).above(self.in_header(N, 0)) } else { TRUE }
    }

    fn in_header(&self, name: Ident, without_header: i64) -> Expr {
        if self.file.header { self.fact("_header", name, Type::BigInt) } else { int(without_header) }
    }

    fn fact(&self, group: &str, name: Ident, ty: Type) -> Expr {
        Expr::Fact(Box::new(Fact { group: self.name(group), name, ty }))
    }

    fn staged_rows(&self) -> Source {
        Source::stage(&self.name("_rows"), &ROW)
    }

    fn contains(&self, whole: Expr, part: Expr) -> Expr {
        self.call(FileOp::Contains, [whole, part])
    }

    pub(super) fn replace(&self, whole: Expr, old: Expr, new: Expr) -> Expr {
        self.call(FileOp::Replace, [whole, old, new])
    }

    /// A field without this ending.
    pub(super) fn without_suffix(&self, field: Expr, suffix: &str) -> Expr {
        let ended = |value: Expr| concat([value, character(FIELD_END)]);
        self.replace(self.replace(ended(field), ended(text(suffix)), text("")), character(FIELD_END), text(""))
    }
}

fn cell(index: usize) -> Ident {
    Ident::Plain(format!("c{}", index + 1).into())
}

fn character(character: char) -> Expr {
    if character.is_control() { call(Op::Character(character), []) } else { text(character.to_string()) }
}

//! Exact quotients, on engines whose own `/` rounds, or gives a double.
//!
//! The quotient is cut off one place after those that are wanted, by integer division, and then rounded.

use super::standard::{fill, power_of_ten};
use crate::ir::Type;
use crate::print::{Expressions, Sql};
use crate::sql::{Op, Quotient};

const WHOLE: Type = Type::Decimal { precision: Type::MAX_PRECISION, scale: 0 };
/// The greatest power of ten that is an integer literal everywhere.
const MOST_ZEROS: u8 = 18;

/// A decimal's digits without its point.
pub fn unscaled(own: &Expressions, ty: Type) -> Sql {
    match ty.digits().unwrap_or_default() {
        (_, 0) => own.cast("{0}", WHOLE),
        (whole, scale) if scale <= 6 && whole + 2 * scale < Type::MAX_PRECISION => own.cast(
            &format!("{} * {}", own.cast("{0}", Type::decimal(whole + scale, scale)), power_of_ten(scale.into())),
            WHOLE,
        ),
        _ => own.cast(&format!("replace({}, '.', '')", own.of(Op::Convert { from: ty, to: Type::Text })), WHOLE),
    }
}

/// The standard way to divide two `decimal(38,0)`s and cut the result off.
pub fn without_remainder(own: &Expressions) -> Sql {
    own.cast(&format!("({{0}} - {}) / {{1}}", own.of(Op::Remainder(WHOLE))), WHOLE)
}

/// The quotient in tenths of its last place. `divided` is a template that cuts off the quotient of two integers, and
/// `integer` gives that of an operand without its point. Where 38 digits may not do, it goes on 7 digits at a time.
pub fn tenths(own: &Expressions, quotient: Quotient, divided: &str, integer: impl Fn(Type) -> Sql) -> String {
    let [(whole, places), (_, other_places)] =
        quotient.operands.map(|ty| ty.digits().unwrap_or((Type::MAX_PRECISION, 0)));
    let [mut rest, divisor] = [0, 1].map(|side| fill(&integer(quotient.operands[side]), &[&format!("{{{side}}}")]));
    let mut shift = quotient.exponent + i16::from(quotient.scale) + 1 - i16::from(places) + i16::from(other_places);
    let room = i16::from((Type::MAX_PRECISION - 7).saturating_sub(whole + places).min(MOST_ZEROS));
    let first = shift.clamp(0, room);
    if first > 0 {
        (rest, shift) = (format!("({rest} * {})", power_of_ten(first)), shift - first);
    }
    let mut digits = fill(divided, &[&rest, &divisor]);
    while shift != 0 {
        let zeros = shift.clamp(-i16::from(MOST_ZEROS), 7);
        let power = power_of_ten(zeros.abs());
        if zeros < 0 {
            digits = fill(divided, &[&digits, &power]);
        } else {
            rest = format!("(({}) * {power})", fill(&own.of(Op::Remainder(WHOLE)), &[&rest, &divisor]));
            digits = format!("({digits} * {power} + {})", fill(divided, &[&rest, &divisor]));
        }
        shift -= zeros;
    }
    digits
}

/// The quotient in whole units of its last place, as a `decimal(38,0)`.
pub fn units(own: &Expressions, quotient: Quotient) -> Sql {
    let tenths = tenths(own, quotient, &without_remainder(own), |ty| own.of(Op::Unscaled(ty)));
    own.cast(&format!("round({tenths} * 0.1, 0)"), WHOLE)
}

/// For an engine that keeps all the places of a product.
pub fn by_product(own: &Expressions, quotient: Quotient) -> Sql {
    format!("{} * {}", units(own, quotient), power_of_ten(-i16::from(quotient.scale))).into()
}

/// For one that keeps only six where it has too many digits.
pub fn by_text(own: &Expressions, quotient: Quotient) -> Sql {
    let digits = format!("concat({}, 'e-{}')", own.cast(&units(own, quotient), Type::Text), quotient.scale);
    if quotient.scale <= 6 {
        by_product(own, quotient)
    } else {
        own.cast(&digits, Type::decimal(Type::MAX_PRECISION, quotient.scale))
    }
}

//! Which changes of type keep every value.

use crate::ir::Type;

/// Whether a column of type `wide` holds every value of type `narrow` as it is.
pub fn holds(wide: Type, narrow: Type) -> bool {
    match (wide, narrow, wide.digits(), narrow.digits()) {
        _ if wide == narrow => true,
        (Type::Text, ..) => narrow.is_text(),
        (Type::Varchar(room), Type::Varchar(length) | Type::Char(length), ..)
        | (Type::Char(room), Type::Char(length), ..) => room >= length,
        (Type::Timestamp | Type::TimestampTz, Type::Date | Type::Timestamp | Type::TimestampTz, ..) => true,
        (Type::Double, _, _, Some((whole, 0))) => whole <= 15,
        // An integer type holds only some of the numbers that have as many digits as its greatest.
        (_, _, Some((room, 0)), Some((whole, 0))) if wide.is_integer() => room > whole,
        (_, _, Some((room, places)), Some((whole, scale))) => room >= whole && places >= scale,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{Type::*, holds};

    #[test]
    fn a_type_is_wider_only_if_no_value_changes() {
        let decimal = |precision, scale| Decimal { precision, scale };
        for (wide, narrow) in
            [(BigInt, Int), (Int, decimal(9, 0)), (decimal(12, 2), Int), (Double, Int), (Varchar(3), Char(3))]
        {
            assert!(holds(wide, narrow) && !holds(narrow, wide), "{wide} and {narrow}");
        }
        for (a, b) in [(decimal(10, 4), decimal(10, 2)), (Double, BigInt), (Double, decimal(5, 2)), (Text, Int)] {
            assert!(!holds(a, b) && !holds(b, a), "{a} and {b}");
        }
        assert!(!holds(Int, decimal(10, 0)) && !holds(Date, Timestamp) && !holds(Char(9), Varchar(3)));
    }
}

use bytes::Bytes;
use duologue_values::encode_row;
use duologue_values::xml::Tree;
use duologue_values::{CallOptions, Collation, DatePart, Decimal, Direction, ErrorKind, Result, SqlType, Text, Value};
use duologue_values::{check_explicit, compare, convert, convert_with_style, decode_row, display, encode_key};
use rand::prelude::*;

use crate::operators::BINARY_OPS;
use crate::value;

const EXTREMES: &str = "
    NULL | bit 1 | tinyint 255 | smallint -32768 | 0 | 1 | 2 | 7 | 12 | -1 | int -2147483648 | 2147483647
    bigint -9223372036854775808 | bigint 9223372036854775807 | 1.5 | decimal(38,0) 0
    99999999999999999999999999999999999999 | -99999999999999999999999999999999999999
    .99999999999999999999999999999999999999 | -.00000000000000000000000000000000000001
    money -922337203685477.5808 | smallmoney 214748.3647 | float -1.7e308 | float 5e-324 | real 3e38 | float 0
    '' | ' ' | 'a' | '%[^' | '%*.*d%99999999999s' | '1e' | '-' | '12:00 +14:00' | '99999999999:1' | char(5) é
    N'😀é' | nvarchar(max) 0x00D8 | varchar(max) abc | varbinary 0x | binary(20) 0x07FFFFFFFFFFFFFFFFFFFFFF
    varbinary(max) 0x26260001FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF | uniqueidentifier 0xFF | xml <a>1</a>
    date 0001-01-01 | date 9999-12-31 | time 23:59:59.9999999 | smalldatetime 2079-06-06 23:59 | datetime 1753-01-01
    datetime 9999-12-31 23:59:59.997 | datetime2 9999-12-31 23:59:59.9999999 | datetime2(0) 0001-01-01
    datetimeoffset 0001-01-01 00:00 -14:00 | datetimeoffset(2) 9999-12-31 23:59:59.99 +14:00";

fn extremes() -> Vec<(Value, SqlType)> {
    EXTREMES.trim().lines().flat_map(|line| line.trim().split(" | ")).map(value).collect()
}

/// An outcome is an error, or a value that its type can hold.
fn assert_sound(outcome: Result<Value>, ty: SqlType, context: impl std::fmt::Debug) {
    let Ok(value) = outcome else { return };
    let sound = match (&value, ty) {
        (Value::Null, _) | (Value::Bit(_), SqlType::Bit) | (Value::Guid(_), SqlType::UniqueIdentifier) => true,
        (Value::Xml(_), SqlType::Xml) | (Value::Date(_), SqlType::Date) | (Value::Time(_), SqlType::Time(_)) => true,
        (Value::Int(_), _) => ty.is_integer() && convert(value.clone(), SqlType::BigInt, ty).is_ok(),
        (Value::Decimal(number), SqlType::Decimal { precision, scale }) => {
            number.scale() == scale && number.mantissa().abs() < 10i128.pow(precision.into())
        }
        (Value::Money(_), _) => ty.is_money(),
        (Value::Float(number), _) => ty.is_float() && number.is_finite(),
        (Value::Text(text), _) => ty.is_text() && ty.limit().is_none_or(|limit| text.unit_count() <= limit),
        (Value::Binary(bytes), _) => ty.is_binary() && ty.limit().is_none_or(|limit| bytes.len() <= limit),
        (Value::DateTime(_), SqlType::SmallDateTime | SqlType::DateTime | SqlType::DateTime2(_)) => true,
        (Value::DateTimeOffset(_), SqlType::DateTimeOffset(_)) => true,
        _ => false,
    };
    assert!(sound, "{context:?} gave {value:?} as {ty}");
}

#[test]
fn conversions_and_operators_survive_extremes() {
    let extremes = extremes();
    for (a, a_type) in &extremes {
        for (b, b_type) in &extremes {
            for style in [None, Some(1), Some(127), Some(i32::MIN)] {
                if *b_type != SqlType::Null && check_explicit(*a_type, *b_type).is_ok() {
                    assert_sound(convert_with_style(a.clone(), *a_type, *b_type, style), *b_type, (a, style));
                }
            }
            for operation in BINARY_OPS.iter().filter_map(|op| op.bind(*a_type, *b_type).ok()) {
                assert_sound(operation.apply(a.clone(), b.clone()), operation.result_type(), (operation, a, b));
            }
        }
    }
}

#[test]
fn functions_survive_extremes() {
    let (extremes, mut rng) = (extremes(), StdRng::seed_from_u64(1));
    let parts = "yy qq mm dy dd wk isowk dw hh mi ss ms mcs ns tz".split(' ');
    let parts: Vec<_> = parts.map(|part| DatePart::resolve(part).unwrap()).collect();
    let integers: Vec<_> = extremes.iter().filter(|(_, ty)| *ty == SqlType::Int).cloned().collect();
    for function in duologue_documents::functions() {
        let mut calls = 0;
        for _ in 0..3000 {
            let count = *[0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 7, 8, 10].choose(&mut rng).unwrap();
            let pool = if count > 4 { &integers } else { &extremes };
            let (arguments, types): (Vec<_>, Vec<_>) =
                (0..count).map(|_| pool.choose(&mut rng).unwrap().clone()).unzip();
            let last_literal = arguments.last().and_then(Value::as_int);
            let options =
                CallOptions { date_part: parts.choose(&mut rng).copied(), last_literal, ..Default::default() };
            let Ok(bound) = function.bind(&types, options) else { continue };
            assert_sound(bound.call(&mut arguments.clone()), bound.result_type(), (function.name(), &arguments));
            calls += 1;
        }
        assert!(calls > 0, "{} was never called", function.name());
    }
}

fn pieces(rng: &mut StdRng, alphabet: &[&str], most: usize) -> String {
    (0..rng.random_range(0..=most)).map(|_| *alphabet.choose(rng).unwrap()).collect()
}

/// A value of one of six families, from few enough parts that ties and shared prefixes are common.
fn comparable(rng: &mut StdRng, family: u8) -> Value {
    let small = rng.random_range(-3..=3);
    let number = if rng.random() { small } else { rng.random::<i64>() >> rng.random_range(0..64) };
    let bytes = (0..rng.random_range(0..4)).map(|_| *[0, 1, 255].choose(rng).unwrap()).collect::<Vec<u8>>();
    match family {
        _ if rng.random_ratio(1, 10) => Value::Null,
        0 if rng.random() => Value::Int(number),
        0 => Decimal::new(i128::from(number) * 10, rng.random_range(0..3)).unwrap().into(),
        1 => Value::Float(number as f64 * if rng.random() { 0.5 } else { -1e200 }),
        2 => {
            pieces(rng, &["e", "E", "é", "É", "è", "f", " ", "\0", "_", "1", "ж", "Ж", "ÿ", "😀", "\u{FFFD}"], 3).into()
        }
        3 => bytes.into(),
        4 => convert(bytes.repeat(5).into(), SqlType::VARBINARY_MAX, SqlType::UniqueIdentifier).unwrap(),
        _ => value(&format!("datetimeoffset {}-01-01 {}:00 +0{}:00", 1900 + small.signum(), 5 + small, bytes.len())).0,
    }
}

#[test]
fn keys_sort_as_values_compare() {
    let mut rng = StdRng::seed_from_u64(2);
    for _ in 0..30_000 {
        let collation = *[Collation::Default, Collation::CaseSensitive, Collation::Binary].choose(&mut rng).unwrap();
        let direction = if rng.random() { Direction::Ascending } else { Direction::Descending };
        let families = [rng.random_range(0..6), rng.random_range(0..6)];
        let [a, b] = [(); 2].map(|()| families.map(|family| comparable(&mut rng, family)));
        let key = |row: &[Value; 2]| {
            let mut key = Vec::new();
            encode_key(&row[0], collation, direction, &mut key);
            encode_key(&row[1], collation, Direction::Ascending, &mut key);
            key
        };
        let first = compare(&a[0], &b[0], collation);
        let first = if direction == Direction::Descending { first.reverse() } else { first };
        let expected = first.then(compare(&a[1], &b[1], collation));
        assert_eq!(key(&a).cmp(&key(&b)), expected, "{a:?} and {b:?}, {collation:?}, {direction:?}");
    }
}

#[test]
fn rows_come_back_and_damage_is_reported() {
    let values: Vec<_> = extremes().into_iter().map(|(value, _)| value).collect();
    let mut row = Vec::new();
    encode_row(&values, &mut row);
    assert_eq!(decode_row(&row.clone().into()), Ok(values));

    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..2000 {
        let mut damaged = row.clone();
        *damaged.choose_mut(&mut rng).unwrap() = rng.random();
        assert!(decode_row(&damaged.into()).err().is_none_or(|error| error.is(ErrorKind::DamagedData)));
    }
    assert!(decode_row(&Bytes::from(row).slice(..3)).is_err());
}

#[test]
fn any_body_survives_a_cast_to_text_and_back() {
    let through = |body: &[u8], ty| {
        let text = convert(body.to_vec().into(), SqlType::VARBINARY_MAX, ty).unwrap();
        convert(text, ty, SqlType::VARBINARY_MAX).unwrap()
    };
    let every_byte: Vec<u8> = (0..=255).collect();
    assert_eq!(through(&every_byte, SqlType::VARCHAR_MAX), every_byte.into());

    let mut rng = StdRng::seed_from_u64(4);
    for _ in 0..5000 {
        let units = [0x41, 0xFEFF, 0xD800, 0xDBFE, 0xDBFF, 0xDC00, 0xDFFF, rng.random::<u16>()];
        let body: Vec<u8> = (0..4).flat_map(|_| units.choose(&mut rng).unwrap().to_le_bytes()).collect();
        assert_eq!(through(&body, SqlType::NVARCHAR_MAX), body.clone().into());
        assert_eq!(Text::from_utf16le(&body).slice(1..3).to_utf16le(), body[2..6]);
    }
}

#[test]
fn dates_survive_a_cast_to_bytes_and_back() {
    for (date, ty) in extremes().into_iter().filter(|(_, ty)| ty.is_temporal()) {
        let bytes = convert(date.clone(), ty, SqlType::VARBINARY_MAX).unwrap();
        assert_eq!(convert(bytes, SqlType::VARBINARY_MAX, ty), Ok(date));
    }
}

#[test]
fn normalised_xml_stays_as_it_is() {
    let alphabet = "<a>|</a>|<a/>|<a b='|'/>|<|>|&|&#32;|&#13;|&amp;| |\r|é|<![CDATA[|]]>|<!--|-->|-|<?p|?>|\u{FEFF}";
    let alphabet: Vec<_> = alphabet.split('|').collect();
    let parse = |text: &str| convert(text.into(), SqlType::NVARCHAR_MAX, SqlType::Xml);
    let mut rng = StdRng::seed_from_u64(5);
    for _ in 0..30_000 {
        let written = format!("<r>{}</r>", pieces(&mut rng, &alphabet, 6));
        let Ok(xml) = parse(&written) else { continue };
        let text = display(&xml, SqlType::Xml);
        assert_eq!(parse(&text), Ok(xml), "{written:?}");
        assert_eq!(*Tree::parse(&text).unwrap().to_xml(Tree::ROOT).unwrap(), text, "{written:?}");
    }
}

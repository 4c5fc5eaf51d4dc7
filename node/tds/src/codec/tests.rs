use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, NaiveDateTime};
use duologue_engine::{
    BaseColumn, BaseTable, Column, DoneKind, IsolationLevel, OutputValue, Provenance, TransactionChange,
};
use duologue_values::{Decimal, ErrorKind, SqlError, SqlType, Text, Value};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::reader::Reader;
use super::*;

const SESSION: MessageLimits = MessageLimits::Session { rpc: 1 << 30, other: 2000 };
const NO_HEADERS: &str = "04000000";

fn hex(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

fn bytes_of(mut writer: Writer) -> Vec<u8> {
    let mut bytes = Vec::new();
    writer.drain_into(usize::MAX, &mut bytes);
    bytes
}

fn written(write: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut writer = Writer::default();
    write(&mut writer);
    bytes_of(writer)
}

fn read_value(bytes: &[u8]) -> Result<(SqlType, Value)> {
    let mut reader = Reader::new(bytes);
    let wire = reader.type_info()?;
    let value = reader.value(wire)?;
    assert_eq!(reader.rest(), [0u8; 0]);
    Ok((wire.ty, value))
}

fn moment(text: &str) -> NaiveDateTime {
    text.parse().unwrap()
}

/// A value of every type, with its TYPE_INFO and its bytes as MS-TDS lays them out.
fn samples() -> Vec<(SqlType, Value, &'static str)> {
    use SqlType::*;
    let decimal = |mantissa, scale| Value::from(self::Decimal::new(mantissa, scale).unwrap());
    let guid: uuid::Uuid = "00112233-4455-6677-8899-aabbccddeeff".parse().unwrap();
    let zoned = self::DateTime::parse_from_rfc3339("0001-01-01T23:00:01-01:00").unwrap();
    vec![
        (Bit, true.into(), "6801 0101"),
        (TinyInt, 255.into(), "2601 01ff"),
        (Variant, Value::from(7).into_variant(Int), "62 491f0000 06000000 38 00 07000000"),
        (Variant, Value::from(true).into_variant(Bit), "62 491f0000 03000000 32 00 01"),
        (
            Variant,
            Value::from(bytes::Bytes::from_static(&[0xab])).into_variant(SqlType::varbinary(9)),
            "62 491f0000 05000000 a5 02 0900 ab",
        ),
        (SmallInt, (-2).into(), "2602 02feff"),
        (Int, 258.into(), "2604 0402010000"),
        (BigInt, i64::MIN.into(), "2608 080000000000000080"),
        (SqlType::decimal(5, 2), decimal(-258, 2), "6a050502 05 00 02010000"),
        (SqlType::decimal(38, 0), decimal(1 << 120, 0), "6a112600 11 01 00000000000000000000000000000001"),
        (SmallMoney, Value::Money(-1), "6e04 04ffffffff"),
        (Money, Value::Money(-(2 << 32) + 1), "6e08 08 feffffff 01000000"),
        (Real, Value::Float(1.0), "6d04 040000803f"),
        (Float, Value::Float(-2.0), "6d08 0800000000000000c0"),
        (Char(2), "€ ".into(), "af0200 0904d00034 0200 8020"),
        (SqlType::varchar(9), "".into(), "a70900 0904d00034 0000"),
        (SqlType::VARCHAR_MAX, "a".into(), "a7ffff 0904d00034 0100000000000000 01000000 61 00000000"),
        (NChar(2), "😀".into(), "ef0400 0904d00034 0400 3dd800de"),
        (SqlType::nvarchar(4000), Text::from_units([0xD800]).into(), "e7401f 0904d00034 0200 00d8"),
        (SqlType::NVARCHAR_MAX, "".into(), "e7ffff 0904d00034 0000000000000000 00000000"),
        (Binary(1), vec![7].into(), "ad0100 0100 07"),
        (SqlType::varbinary(8000), vec![1, 2].into(), "a5401f 0200 0102"),
        (SqlType::VARBINARY_MAX, vec![9].into(), "a5ffff 0100000000000000 01000000 09 00000000"),
        (UniqueIdentifier, guid.into(), "2410 10 33221100 5544 7766 8899aabbccddeeff"),
        (Date, moment("9999-12-31T00:00:00").date().into(), "28 03dab937"),
        (Time(7), moment("2000-01-01T23:59:59.9999999").time().into(), "2907 05ffbf692ac9"),
        (SmallDateTime, moment("1900-01-02T01:00:00").into(), "6f04 04 0100 3c00"),
        (DateTime, moment("1753-01-01T00:00:00.007").into(), "6f08 08 462effff 02000000"),
        (DateTime2(3), moment("0001-01-03T00:00:00.258").into(), "2a03 07 02010000 020000"),
        (DateTimeOffset(0), zoned.into(), "2b00 08 010000 010000 c4ff"),
        (Xml, Value::Xml("x".into()), "f100 0200000000000000 02000000 7800 00000000"),
    ]
}

#[test]
fn every_type_has_its_wire_form_and_its_null() {
    for (ty, value, expected) in samples() {
        let encode = |value: &Value| {
            written(|out| {
                out.type_info(WireType::of(ty));
                out.value(WireType::of(ty), value).unwrap();
            })
        };
        assert_eq!(encode(&value), hex(expected), "{ty}");
        assert_eq!(read_value(&hex(expected)), Ok((ty, value)));
        assert_eq!(read_value(&encode(&Value::Null)), Ok((ty, Value::Null)));
    }
}

#[test]
fn forms_that_only_clients_send_are_read() {
    for (bytes, ty, value) in [
        ("1f", SqlType::Null, Value::Null),
        ("38 07000000", SqlType::Int, 7.into()),
        ("6c110300 05 01 07000000", SqlType::decimal(3, 0), Decimal::new(7, 0).into()),
        ("22 ffffff7f 01000000 07", SqlType::VARBINARY_MAX, vec![7].into()),
        ("23 ffffff7f 0904d00034 ffffffff", SqlType::VARCHAR_MAX, Value::Null),
        ("63 ffffff7f 0904d00034 02000000 6100", SqlType::NVARCHAR_MAX, "a".into()),
        ("e7ffff 0000000000 feffffffffffffff 01000000 61 03000000 00e900 00000000", SqlType::NVARCHAR_MAX, "aé".into()),
        ("ef0600 0904d00034 0200 6100", SqlType::NChar(3), "a  ".into()),
        ("f100 0400000000000000 04000000 fffe7800 00000000", SqlType::Xml, Value::Xml("x".into())),
    ] {
        assert_eq!(read_value(&hex(bytes)), Ok((ty, value)), "{bytes}");
    }
}

#[test]
fn varchar_in_another_code_page_is_taken_only_if_it_is_ascii() {
    let read = |collation: &str, byte: &str| read_value(&hex(&format!("a70100 {collation} 0100 {byte}")));
    for latin in ["0904d00034", "0904d00000", "0000000000"] {
        assert_eq!(read(latin, "e9"), Ok((SqlType::varchar(1), "é".into())), "{latin}");
    }
    // Cyrillic, UTF-8 and code page 850.
    for other in ["1904d00000", "0904d02400", "0904d0002a"] {
        assert_eq!(read(other, "61"), Ok((SqlType::varchar(1), "a".into())), "{other}");
        assert!(matches!(read(other, "e9"), Err(DecodeError::Unsupported(_))), "{other}");
    }
}

#[test]
fn values_outside_their_type_are_refused() {
    for bytes in [
        "6d04 040000c07f",
        "2604 020100",
        "6a050200 05 01 64000000",
        "28 03dbb937",
        "2900 03805101",
        "6f08 08 452effff 00000000",
        "2b00 08 000000 000000 c4ff",
        "a50100 0200 0102",
        "e70200 0904d00034 0100 61",
    ] {
        assert!(matches!(read_value(&hex(bytes)), Err(DecodeError::BadValue(_))), "{bytes}");
    }
}

#[test]
fn a_value_that_does_not_fit_its_column_leaves_the_row_whole() {
    let mut out = Writer::default();
    let types = [SqlType::TinyInt, SqlType::varchar(1), SqlType::Bit].map(WireType::of);
    assert_eq!(out.row(&types, &[256.into(), "ab".into(), true.into()]), Err(Unfit(SqlType::TinyInt)));
    assert_eq!(bytes_of(out), hex("d1 00 ffff 0101"));
}

fn two_calls() -> Vec<u8> {
    hex(&format!("{NO_HEADERS} ffff0a00 0000 00 00 2604 0407000000 02 40007800 01 2604 00 ff 0100 7000 0200 00 02 1f"))
}

#[test]
fn calls_come_by_id_and_by_name() {
    let body = two_calls().into();
    let calls: Vec<_> = Calls::new(&body).map(Result::unwrap).collect();
    let summary = |call: &Call| -> Vec<_> {
        call.arguments.iter().map(|argument| (argument.name.clone(), argument.value.clone(), argument.output)).collect()
    };
    assert_eq!(calls.iter().map(|call| &*call.procedure).collect::<Vec<_>>(), ["sp_executesql", "p"]);
    assert_eq!(summary(&calls[0]), [(None, Some(7.into()), false), (Some("@x".into()), Some(Value::Null), true)]);
    assert_eq!(summary(&calls[1]), [(None, None, false)]);
}

#[test]
fn a_bad_call_says_what_is_wrong_and_where() {
    let too_many = "00001f".repeat(2101);
    for (arguments, kind, words) in [
        ("00001f 0000 f0", ErrorKind::Unsupported, "found in parameter 2 of p"),
        ("0000 01", ErrorKind::UnknownWireType, "0x01"),
        ("0000 a5ffff feffffffffffffff ffffff7f", ErrorKind::MalformedRequest, "ends too early"),
        (&too_many, ErrorKind::TooManyWireParameters, "2100"),
    ] {
        let body = hex(&format!("{NO_HEADERS} 0100 7000 0000 {arguments}")).into();
        let [Err(error)] = &Calls::new(&body).collect::<Vec<_>>()[..] else { panic!("{words}") };
        assert!(error.is(kind) && error.message.contains(words), "{error}");
    }
}

#[test]
fn a_rollback_can_begin_the_next_transaction() {
    let request = TransactionManagerRequest::decode(&hex(&format!("{NO_HEADERS} 0800 02 7300 01 04 00")));
    let then = Some(Begin { isolation: Some(IsolationLevel::Serializable), name: None });
    assert_eq!(request, Ok(TransactionManagerRequest::Rollback { name: Some("s".into()), then }));
}

fn login() -> Login {
    Login {
        version: TdsVersion::V7_4,
        packet_size: 8000,
        user: "sa".into(),
        password: "aé".into(),
        database: "d".into(),
        language: "us_english".into(),
        host: "desk".into(),
        application: "orders".into(),
        interface: "ODBC".into(),
        process_id: 77,
        integrated_security: false,
        changes_password: true,
    }
}

#[test]
fn a_login_masks_its_password() {
    let bytes = bytes_of(login().encode());
    // After the fixed part come the host, the user and the password.
    assert_eq!(bytes[94..110], hex("6400 6500 7300 6b00 7300 6100 b3a5 3ba5"));
    assert!(Login::decode(&bytes) == Ok(login()));
}

fn packets(kind: PacketKind, body: &[u8]) -> Vec<u8> {
    let (mut writer, mut packetizer, mut wire) = (Writer::default(), Packetizer::new(512, 51), Vec::new());
    writer.shared(&Bytes::copy_from_slice(body));
    while wire.is_empty() || !writer.is_empty() {
        packetizer.pack(kind, &mut writer, true, &mut wire);
    }
    wire
}

#[test]
fn messages_survive_packets_and_any_split_of_the_stream() {
    assert_eq!(packets(PacketKind::Attention, &[]), hex("06 01 0008 0033 01 00"));
    let bodies = [0, 1, 504, 505, 1_100_000].map(|len| Bytes::from_iter((0..len).map(|n: u32| n as u8)));
    let wire: Vec<u8> = bodies.iter().flat_map(|body| packets(PacketKind::Rpc, body)).collect();
    for step in [5, 513, wire.len()] {
        let (mut assembler, mut seen) = (Assembler::default(), Vec::new());
        for mut piece in wire.chunks(step) {
            seen.extend(std::iter::from_fn(|| assembler.feed(&mut piece, SESSION).unwrap()?.body));
        }
        assert!(seen == bodies);
    }
}

#[test]
fn an_oversized_message_is_skipped_after_login_and_fatal_before() {
    let wire = [packets(PacketKind::Batch, &[0; 2001]), packets(PacketKind::Batch, &[0; 2000])].concat();
    let (mut assembler, mut input) = (Assembler::default(), &wire[..]);
    let mut next_len = || assembler.feed(&mut input, SESSION).unwrap().unwrap().body.map(|body| body.len());
    assert_eq!([next_len(), next_len()], [None, Some(2000)]);
    let early = Assembler::default().feed(&mut &wire[..8], MessageLimits::BeforeLogin(100));
    assert_eq!(early, Err(PacketError::LoginTooLarge(100)));
}

#[test]
fn a_number_that_cannot_be_null_is_sent_without_a_length() {
    let sent = |column: Column, value: Value| {
        written(|out| {
            let mut forms = Vec::new();
            out.columns(&[column], &mut forms);
            out.row(&forms, &[value]).unwrap();
        })
    };
    let identity = Column { provenance: Provenance::Identity, ..Column::new("", SqlType::Int, false) };
    assert_eq!(sent(identity, 7.into()), hex("81 0100 00000000 1000 38 00  d1 07000000"));
    assert_eq!(
        sent(Column::new("", SqlType::Int, true), 7.into()),
        hex("81 0100 00000000 2100 2604 00  d1 04 07000000")
    );
}

#[test]
fn browse_mode_names_each_table_once_and_each_column_by_it() {
    let table = Arc::new(BaseTable { owners: None, name: "t".into() });
    let of_table = |alias, is_key| Column {
        base: Some(BaseColumn { table: table.clone(), name: "k".into(), is_key, is_hidden: is_key }),
        ..Column::new(alias, SqlType::Int, true)
    };
    let columns = [of_table("a", false), Column::new("b", SqlType::Int, true), of_table("k", true)];
    let bytes = written(|out| out.columns(&columns, &mut Vec::new()));
    assert!(bytes.ends_with(&hex("a4 0500 01 0100 7400  a5 0c00 010120 016b00 020004 030118")), "{bytes:02x?}");
}

#[test]
fn a_bulk_load_gives_the_same_rows_however_it_is_split() {
    let (types, values): (Vec<_>, Vec<_>) = samples().into_iter().map(|(ty, value, _)| (ty, value)).unzip();
    let message = written(|out| {
        let mut forms = Vec::new();
        out.columns(&Vec::from_iter(types.iter().map(|&ty| Column::new("c", ty, false))), &mut forms);
        (0..3).for_each(|_| out.row(&forms, &values).unwrap());
        out.done(DoneToken::bare(DoneStatus::default()));
    });
    let rows = |message: &[u8], size| {
        let (mut reader, mut rows) = (BulkReader::new(usize::MAX), Vec::new());
        for (number, part) in (1..).zip(message.chunks(size)) {
            reader.push(part, number == message.len().div_ceil(size))?;
            while let Some(row) = reader.pop()? {
                rows.push(row);
            }
        }
        Ok::<_, SqlError>(rows)
    };
    for size in [1, 7, 512, message.len()] {
        assert_eq!(rows(&message, size), Ok(vec![Vec::from_iter(types.iter().copied().zip(values.clone())); 3]));
        assert_eq!(rows(&message[..message.len() - 14], size).unwrap_err().number, 4002);
    }
}

fn response() -> (Vec<u8>, Vec<Token>) {
    let (types, values): (Vec<_>, Vec<_>) = samples().into_iter().map(|(ty, value, _)| (ty, value)).unzip();
    let columns: Vec<_> = types.iter().map(|&ty| Column::new(ty.name(), ty, ty.is_text())).collect();
    let error = SqlError::raised(50000, 16, 3, "naïve").at_line(70_000).in_procedure("p");
    let output = OutputValue { position: 2, name: Some("@x".into()), ty: SqlType::Int, value: 5.into() };
    let bytes = written(|out| {
        out.env_change(EnvChange::Database { old: "a", new: "b" });
        out.env_change(EnvChange::Transaction(TransactionChange::Began(9)));
        let mut forms = Vec::new();
        out.columns(&columns, &mut forms);
        out.row(&forms, &values).unwrap();
        out.error(&error);
        out.return_status(-1);
        out.return_value(&output).unwrap();
        out.done(DoneToken { kind: DoneKind::Select, rows: Some(1), ..DoneToken::bare(DoneStatus::MORE) });
    });
    let tokens = vec![
        Token::Database("b".into()),
        Token::Transaction(9),
        Token::Columns(columns),
        Token::Row(values),
        Token::Error(error),
        Token::ReturnStatus(-1),
        Token::ReturnValue { position: 2, name: "@x".into(), value: 5.into() },
        Token::Done { ended: Ended::Statement, status: DoneStatus::MORE | DoneStatus::COUNT, rows: Some(1) },
    ];
    (bytes, tokens)
}

#[test]
fn a_response_can_be_read_a_byte_at_a_time() {
    let (bytes, expected) = response();
    assert!(bytes.ends_with(&hex("fd 1100 c100 0100000000000000")));
    let (mut reader, mut tokens) = (TokenReader::default(), Vec::new());
    for byte in bytes {
        reader.push(&[byte]);
        tokens.extend(std::iter::from_fn(|| reader.pop().unwrap()));
    }
    assert_eq!(tokens, expected);
}

/// Also checks that any value which the decoder accepts can be sent back.
#[test]
fn no_damage_makes_a_decoder_panic() {
    let mut seeds = vec![
        two_calls(),
        response().0,
        bytes_of(login().encode()),
        packets(PacketKind::Batch, &[1; 600]),
        hex(&format!("{NO_HEADERS} 0700 00 01 02 02 7300")),
        written(|out| Prelogin { encryption: Encryption::On, uses_mars: true }.encode(out)),
    ];
    seeds.extend(samples().iter().map(|(_, _, value)| hex(&format!("{NO_HEADERS} ffff0a00 0000 0000 {value}"))));
    let mut rng = StdRng::seed_from_u64(7);
    let mut accepted = 0;
    for seed in seeds.iter().cycle().take(60_000) {
        let mut input = seed.clone();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..input.len());
            match rng.random_range(0..8) {
                0 => input.truncate(at + 1),
                1 => input.insert(at, rng.random()),
                2 => input[at..].iter_mut().take(4).for_each(|byte| *byte = 0xFF),
                _ => input[at] = rng.random(),
            }
        }
        let input = Bytes::from(input);
        let _ = (Prelogin::decode(&input), Login::decode(&input), decode_batch(&input));
        let _ = (TransactionManagerRequest::decode(&input), Assembler::default().feed(&mut &input[..], SESSION));
        let mut reader = TokenReader::default();
        reader.push(&input);
        while let Ok(Some(_)) = reader.pop() {}
        for argument in Calls::new(&input).flatten().flat_map(|call| call.arguments) {
            assert_eq!(Writer::default().value(WireType::of(argument.ty), &argument.value.unwrap_or_default()), Ok(()));
            accepted += 1;
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn a_request_for_notifications_is_found_among_the_headers() {
    let part = |content: &[u8]| [&(content.len() as u32 + 4).to_le_bytes(), content].concat();
    let transaction = part(&[&[2, 0][..], &[0; 12]].concat());
    let decoded = |header: &[u8]| decode_notification(&part(&[&transaction[..], &part(header)].concat()));
    let header = b"\x01\0\x04\0i\0d\0\x02\0o\0\x3c\0\0\0";
    let asked =
        |timeout| Some(duologue_engine::NotificationRequest { message: "id".into(), options: "o".into(), timeout });
    assert_eq!(decoded(header).unwrap(), asked(Some(60)));
    assert_eq!(decoded(&header[..12]).unwrap(), asked(None));
    assert!(decoded(&header[..11]).is_err());
    assert_eq!(decode_notification(&part(&transaction)).unwrap(), None);
}

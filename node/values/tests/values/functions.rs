use duologue_values::{Aggregate, CallOptions, Collation, DatePart, Result, SqlType, Value, display, format_message};

use crate::{check, typed, value};

/// `NAME | argument | ...`
fn evaluate(input: &[&str]) -> Result<(Value, SqlType)> {
    let function = duologue_documents::function(input[0]).unwrap();
    let date_part = function.takes_date_part().then(|| DatePart::resolve(input[1])).transpose()?;
    let written = &input[1 + usize::from(date_part.is_some())..];
    let (mut arguments, types): (Vec<_>, Vec<_>) = written.iter().map(|argument| value(argument)).unzip();
    let last_literal = arguments.last().and_then(Value::as_int);
    let bound = function.bind(&types, CallOptions { date_part, last_literal, ..Default::default() })?;
    Ok((bound.call(&mut arguments)?, bound.result_type()))
}

fn call(input: &[&str]) -> Result<String> {
    evaluate(input).map(|(value, ty)| display(&value, ty))
}

#[test]
fn strings() {
    let cases = "
        len | ' a  ' => 2
        LEN | 1234 => 4
        LEN | N'😀' => 2
        DATALENGTH | N'a ' => 4
        DATALENGTH | bigint 1 => 8
        SUBSTRING | 'dialog' | -1 | 4 => di
        SUBSTRING | N'héllo' | 2 | 99 => éllo
        SUBSTRING | varbinary 0x010203 | 2 | 1 => 0x02
        SUBSTRING | 'dialog' | 1 | -1 => !537
        SUBSTRING | 123 | 1 | 1 => !8116
        LEFT | 'dialog' | 4 => dial
        RIGHT | 'dialog' | 3 => log
        RIGHT | 'dialog' | NULL => NULL
        LEFT | 'dialog' => !174
        STUFF | 'dialog' | 1 | 3 | 'mono' => monolog
        STUFF | ',a,b' | 1 | 1 | NULL => a,b
        STUFF | 'ab' | 3 | 1 | 'x' => NULL
        CHARINDEX | 'A' | 'banana' | 3 => 4
        CHARINDEX | '' | 'banana' => 0
        CHARINDEX | N'x' | N'é😀x' => 4
        PATINDEX | '%[0-9]%' | 'ab12' => 3
        PATINDEX | '%a' | 'banana' => 6
        PATINDEX | 'a%' | 'banana' => 0
        REPLACE | 'BanAna' | 'an' | 'é' => Bééa
        REPLACE | 'a b ' | ' ' | '' => ab
        TRANSLATE | '[a]' | '[]' | '()' => (a)
        TRANSLATE | 'a' | 'ab' | 'c' => !9828
        LTRIM | '  a ' => a·
        RTRIM | ' a  ' => ·a
        TRIM | '.,a.b.' | ',.' => a.b
        TRIM | '   ' =>
        UPPER | 'éßµa' => ÉßµA
        LOWER | N'ЖÉ' => жé
        REVERSE | 123 => 321
        REPLICATE | 'ab' | 2 => abab
        REPLICATE | 'ab' | -1 => NULL
        REPLICATE | varchar(max) ab | 2000000000 => !7119
        SPACE | 2 => ··
        CONCAT | 'a' | NULL | 1 | date 2024-01-31 => a12024-01-31
        CONCAT | 'a' => !189
        CONCAT_WS | '-' | 'a' | NULL | 'b' => a-b
        CHAR | 128 => €
        CHAR | 256 => NULL
        ASCII | '€' => 128
        UNICODE | N'€' => 8364
        NCHAR | 1078 => ж
        QUOTENAME | 'a[]b' => [a[]]b]
        QUOTENAME | 'a' | ')' => (a)
        QUOTENAME | 'a' | 'x' => NULL
        PARSENAME | 'db.[a.]]b].t' | 2 => a.]b
        PARSENAME | 'db..t' | 2 => NULL
        PARSENAME | 'a.b.c.d.e' | 1 => NULL
        STRING_ESCAPE | 'a/b' | 'json' => a\\/b
        STR | 123.45 | 6 | 1 => ·123.5
        STR | 123.45 | 2 | 2 => **
        STR | 7 => ·········7";
    check(cases, call);
}

#[test]
fn a_string_that_is_not_max_stops_at_8000_bytes() {
    let cases = "
        REPLICATE | 'ab' | 9000 => 8000
        REPLICATE | N'ab' | 9000 => 4000
        REPLICATE | varchar(max) ab | 9000 => 18000";
    check(cases, |input| call(input).map(|text| text.len().to_string()));
}

#[test]
fn dates() {
    let cases = "
        DATEADD | month | 1 | date 2024-01-31 => 2024-02-29
        DATEADD | yy | -1 | '2024-02-29' => 2023-02-28 00:00:00.000
        DATEADD | day | 1.9 | 0 => 1900-01-02 00:00:00.000
        DATEADD | ms | 2 | datetime 2024-01-01 => 2024-01-01 00:00:00.003
        DATEADD | ns | 50 | time 10:00 => 10:00:00.0000001
        DATEADD | hour | -11 | time(0) 10:00 => 23:00:00
        DATEADD | hour | 1 | date 2024-01-01 => !9810
        DATEADD | year | 8000 | date 2024-01-01 => !517
        DATEADD | fortnight | 1 | 0 => !155
        DATEDIFF | year | '2023-12-31 23:59:59.9999999' | '2024-01-01' => 1
        DATEDIFF | week | '2024-01-06' | '2024-01-07' => 1
        DATEDIFF | week | '2024-01-07' | '2024-01-13' => 0
        DATEDIFF | hour | '2024-01-01 10:00 +02:00' | '2024-01-01 10:00' => 2
        DATEDIFF | ms | '2024-01-01' | '2024-02-01' => !535
        DATEDIFF_BIG | ms | '2024-01-01' | '2024-02-01' => 2678400000
        DATEPART | week | '2024-01-07' => 2
        DATEPART | week | '2000-12-31' => 54
        DATEPART | iso_week | '2023-01-01' => 52
        DATEPART | weekday | '2024-01-06' => 7
        DATEPART | tz | '10:00 +05:10' => 310
        DATEPART | year | time 10:00 => !9810
        DATENAME | dw | '2024-01-06' => Saturday
        DATENAME | month | '2024-09-06' => September
        DATETRUNC | quarter | date 2024-09-06 => 2024-07-01
        DATETRUNC | week | date 2024-01-13 => 2024-01-07
        YEAR | 0 => 1900
        EOMONTH | '2024-01-15' | 1 => 2024-02-29
        DATEFROMPARTS | 2023 | 2 | 29 => !289
        DATETIMEFROMPARTS | 2024 | 1 | 2 | 3 | 4 | 5 | 60 => 2024-01-02 03:04:05.060
        TIMEFROMPARTS | 3 | 4 | 5 | 6 | 2 => 03:04:05.06
        DATETIMEOFFSETFROMPARTS | 2024 | 1 | 2 | 3 | 4 | 5 | 0 | -1 | -30 | 0 => 2024-01-02 03:04:05 -01:30
        SWITCHOFFSET | datetimeoffset(0) 2024-01-01 01:00 +01:00 | '-08:00' => 2023-12-31 16:00:00 -08:00
        TODATETIMEOFFSET | datetime2(0) 2024-01-01 | 90 => 2024-01-01 00:00:00 +01:30
        TODATETIMEOFFSET | datetime2(0) 2024-01-01 | '+15:00' => !9812
        ISDATE | '2024-02-29' => 1
        ISDATE | '2023-02-29' => 0
        ISDATE | NULL => 0";
    check(cases, call);
}

#[test]
fn numbers_keep_their_types() {
    let cases = "
        ABS | -1.50 => decimal(3,2) 1.50
        ABS | int -2147483648 => !8115
        SIGN | -7 => int -1
        FLOOR | -1.25 => decimal(3,0) -2
        CEILING | $1.25 => money 2.0000
        ROUND | 123.455 | 2 => decimal(6,3) 123.460
        ROUND | 150.75 | 0 | 1 => decimal(5,2) 150.00
        ROUND | 748.58 | -3 => !8115
        ROUND | 748.58 | -4 => decimal(5,2) 0.00
        ROUND | -150 | -2 => int -200
        ROUND | float 2.5 | 0 => float 3
        POWER | 2 | -1 => int 0
        POWER | 2.0 | -2 => decimal(38,1) 0.3
        POWER | bigint 3 | 39 => bigint 4052555153018976267
        POWER | 2 | 31 => !232
        SQRT | 2.25 => float 1.5
        SQRT | -1 => !3623
        LOG | 0 => !3623
        LOG | 8 | 2 => float 3
        EXP | 1000 => !8115
        GREATEST | 1 | NULL | 2.5 => decimal(11,1) 2.5
        LEAST | 'b' | N'A' => nvarchar(1) A
        LEN | varchar(max) a => bigint 1";
    check(cases, |input| evaluate(input).map(|(value, ty)| typed(&value, ty)));
}

#[test]
fn hashes_and_tests() {
    let cases = "
        HASHBYTES | 'md5' | 'abc' => 0x900150983CD24FB0D6963F7D28E17F72
        HASHBYTES | 'SHA1' | 'abc' => 0xA9993E364706816ABA3E25717850C26C9CD0D89D
        HASHBYTES | 'SHA2_256' | 'abc' => 0xBA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD
        HASHBYTES | 'other' | 'abc' => NULL
        ISNUMERIC | '1e3' => 1
        ISNUMERIC | '$' => 1
        ISNUMERIC | '1x' => 0
        ISNUMERIC | '' => 0
        FORMATMESSAGE | '%s=%d' | 'n' | 3 => n=3";
    check(cases, call);
    assert_eq!(call(&["CHECKSUM", "'ab'"]), call(&["CHECKSUM", "'AB '"]));
    assert_ne!(call(&["BINARY_CHECKSUM", "'ab'"]), call(&["BINARY_CHECKSUM", "'AB'"]));
    assert_ne!(call(&["NEWID"]), call(&["NEWID"]));
}

#[test]
fn messages() {
    let cases = "
        <%7.3s> | 'abcde' => <    abc>
        <%*.*s> | 4 | 2 | 'abcde' => <  ab>
        <%-4d>%% | 5 => <5   >%
        %05d %+i | -5 | 5 => -0005 +5
        %#x %X %o %u | 255 | -1 | 8 | -1 => 0xff FFFFFFFF 10 4294967295
        %I64d | bigint 5000000000 => 5000000000
        %s %d | NULL => (null) (null)
        %d | 'a' => !2786
        %s | 1.5 => !2748
        %z => !2787";
    check(cases, |input| format_message(input[0], &input[1..].iter().map(|text| value(text)).collect::<Vec<_>>()));
    assert_eq!(format_message(&"x".repeat(3000), &[]), Ok(format!("{}...", "x".repeat(2044))));
}

#[test]
fn aggregates() {
    let cases = "
        COUNT | 1 | NULL | 1 => int 2
        COUNT_BIG | int NULL => bigint 0
        SUM | int NULL => int NULL
        SUM | tinyint 200 | tinyint 200 => int 400
        SUM | 2147483647 | 1 => !8115
        SUM | 1.5 | 2.5 => decimal(38,1) 4.0
        SUM | 'a' => !8117
        AVG | -1 | -2 | NULL => int -1
        AVG | 1.0 | 2.0 => decimal(38,6) 1.500000
        AVG | float 1 | float 2 => float 1.5
        MIN | 'B' | 'a' => varchar(1) a
        MAX | bit 1 => !8117
        STRING_AGG | 'a' | NULL | 'b' => varchar(8000) a,b
        STRING_AGG | 1 | 2 => nvarchar(4000) 1,2
        STRING_AGG | char(8000) a | 'b' => !9829
        VAR | 1 | 3 => float 2
        STDEVP | 1 | 3 => float 1
        STDEV | 1 => float NULL";
    check(cases, |input| {
        let mut accumulator = Aggregate::lookup(input[0]).unwrap().bind(value(input[1]).1, Collation::Default)?;
        input[1..].iter().try_for_each(|written| accumulator.add_separated(&value(written).0, ","))?;
        Ok(typed(&accumulator.finish()?, accumulator.result_type()))
    });
}

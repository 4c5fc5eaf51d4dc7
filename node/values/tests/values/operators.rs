use duologue_values::{BinaryOp, Collation, LikePattern, UnaryOp, compare, comparison_type, convert};

use crate::{check, typed, value};

pub const BINARY_OPS: [BinaryOp; 8] = {
    use BinaryOp::*;
    [Add, Subtract, Multiply, Divide, Modulo, BitAnd, BitOr, BitXor]
};

#[test]
fn binary_operators() {
    let cases = "
        / | -9 | 2 => int -4
        % | -9 | 2 => int -1
        / | 1 | 0 => !8134
        % | 1.5 | 0 => !8134
        + | 2147483647 | 1 => !8115
        + | tinyint 255 | tinyint 1 => !8115
        / | bigint -9223372036854775808 | -1 => !8115
        + | '2' | 3 => int 5
        + | 'x' | 3 => !245
        + | 'ab' | N'c' => nvarchar(3) abc
        + | char(3) a | 'b' => varchar(4) a  b
        + | 'ab' | NULL => varchar(4) NULL
        + | varbinary(1) 0x01 | varbinary(max) 0x02 => varbinary(max) 0x0102
        - | 'a' | 'b' => !8117
        + | bit 1 | bit 1 => !8117
        ^ | bit 1 | bit 1 => bit 0
        & | 12 | tinyint 10 => int 8
        & | 1.5 | 1 => !402
        % | float 1 | 1 => !402
        + | 1.25 | 10.5 => decimal(5,2) 11.75
        * | 1.25 | 10.5 => decimal(7,3) 13.125
        / | 2.0 | decimal(1,0) 3 => decimal(7,6) 0.666666
        / | 2.0 | 3 => decimal(13,12) 0.666666666666
        % | 10.5 | 3 => decimal(3,1) 1.5
        * | decimal(30,20) 0.0000009 | decimal(30,20) 1 => decimal(38,17) 0.00000090000000000
        * | decimal(30,10) 0.0000009 | decimal(30,10) 1 => decimal(38,6) 0.000001
        * | decimal(38,20) 123456789.5 | decimal(38,20) 2 => decimal(38,6) 246913579.000000
        / | decimal(38,30) 1 | decimal(38,30) 8 => decimal(38,6) 0.125000
        + | 99999999999999999999999999999999999999 | 1 => !8115
        + | decimal(38,0) 1000 | decimal(38,37) 0.5 => decimal(38,0) 1001
        * | $1.5 | 3 => money 4.5000
        * | float 1e308 | 10 => !8115
        + | datetime 2024-02-28 | 1.5 => datetime 2024-02-29 12:00:00.000
        - | datetime 2024-03-01 | datetime 2024-02-28 => datetime 1900-01-03 00:00:00.000
        + | date 2024-02-28 | 1 => !206";
    check(cases, |input| {
        let op = BINARY_OPS.into_iter().find(|op| input[0].starts_with(op.symbol())).unwrap();
        let ((left, left_type), (right, right_type)) = (value(input[1]), value(input[2]));
        let operation = op.bind(left_type, right_type)?;
        Ok(typed(&operation.apply(left, right)?, operation.result_type()))
    });
}

#[test]
fn unary_operators() {
    let cases = "
        - | tinyint 5 => smallint -5
        - | int -2147483648 => !8115
        - | 1.50 => decimal(3,2) -1.50
        - | 'a' => !8117
        ~ | tinyint 5 => tinyint 250
        ~ | 5 => int -6";
    check(cases, |input| {
        let op = if input[0] == "-" { UnaryOp::Negate } else { UnaryOp::BitNot };
        let (operand, ty) = value(input[1]);
        let result = op.result_type(ty)?;
        Ok(typed(&op.apply(operand, result)?, result))
    });
}

#[test]
fn comparisons() {
    let cases = "
        'Queue' | N'QUEUE  ' => Equal
        N'Éa' | N'éA' => Equal
        N'é' | N'e' => Greater
        N'éa' | N'eb' => Less
        'a' | 'B' => Less
        '_' | '0' => Less
        'a' | 'B' | Latin1_General_BIN => Greater
        'a' | 'A' | Latin1_General_CS_AS => Less
        'a' | 'A' | Klingon_CI_AS => !40517
        '10' | 9 => Greater
        1.50 | $1.5 => Equal
        NULL | -1 => Less
        varbinary 0x01 | varbinary 0x0100 => Equal
        uniqueidentifier ffffffff-ffff-ffff-ffff-000000000000 | '00000000-0000-0000-0000-000000000001' => Less
        datetimeoffset 2024-01-01 10:00 +02:00 | '2024-01-01 08:00' => Equal
        xml <a/> | xml <a/> => !305";
    check(cases, |input| {
        let ((a, a_type), (b, b_type)) = (value(input[0]), value(input[1]));
        let ty = comparison_type(a_type, b_type)?;
        let collation = Collation::resolve(input.get(2).unwrap_or(&"database_default"))?;
        Ok(format!("{:?}", compare(&convert(a, a_type, ty)?, &convert(b, b_type, ty)?, collation)))
    });
}

#[test]
fn like() {
    let cases = "
        'Order7' | order[0-9] => true
        'OrderX' | order[^0-9] => true
        'B' | [a-c] => true
        'abc' | a_c => true
        'abc' | ab => false
        'abab' | %ab => true
        'aba' | ab%ba => false
        '' | % => true
        '5%' | 5[%] => true
        '[' | [[] => true
        ']' | ] => true
        '-' | [a-] => true
        '[' | [ => false
        'ab ' | ab => true
        N'ab ' | ab => false
        'ab' | ab· => false
        'a_b' | a!_b | ! => true
        'axb' | a!_b | ! => false
        'a' | a | !! => !506";
    check(cases, |input| {
        let (text, ty) = value(input[0]);
        let pattern = LikePattern::new(&input[1].replace('·', " "), input.get(2).copied(), Collation::Default)?;
        Ok(pattern.matches(text.as_str().unwrap(), ty.is_unicode())?.to_string())
    });
}

#[test]
fn like_does_not_backtrack() {
    let pattern = LikePattern::new(&format!("{}b", "%a".repeat(200)), None, Collation::Default).unwrap();
    assert!(!pattern.matches(&"a".repeat(10_000), false).unwrap());
}

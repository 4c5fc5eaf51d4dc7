//! Through tiberius, which shares no code with the server.

use tiberius::numeric::Numeric;
use tiberius::time::{Date, DateTime, DateTime2, DateTimeOffset, Time};
use tiberius::xml::XmlData;
use tiberius::{AuthMethod, ColumnData, Config, EncryptionLevel, ToSql, Uuid};
use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};

use crate::{CREATE_TABLE, PASSWORD, Server};

type Driver = tiberius::Client<Compat<TcpStream>>;

async fn log_in(server: &Server, password: &str, database: &str) -> tiberius::Result<Driver> {
    let mut config = Config::new();
    config.encryption(EncryptionLevel::NotSupported);
    config.authentication(AuthMethod::sql_server("sa", password));
    config.database(database);
    Driver::connect(config, TcpStream::connect(server.address).await?.compat_write()).await
}

async fn connect(server: &Server) -> Driver {
    log_in(server, PASSWORD, "master").await.unwrap()
}

async fn cells(driver: &mut Driver, sql: &str, parameters: &[&dyn ToSql]) -> Vec<ColumnData<'static>> {
    let results = driver.query(sql, parameters).await.unwrap().into_results().await.unwrap();
    results.into_iter().flatten().flatten().collect()
}

struct Cell(ColumnData<'static>);

impl ToSql for Cell {
    fn to_sql(&self) -> ColumnData<'_> {
        self.0.clone()
    }
}

#[actix_rt::test]
async fn a_refused_login_says_why() {
    let server = Server::start().await;
    assert_eq!(log_in(&server, "wrong", "master").await.unwrap_err().code(), Some(18456));
    assert_eq!(log_in(&server, PASSWORD, "nowhere").await.unwrap_err().code(), Some(4060));
}

#[actix_rt::test]
async fn parameters_come_back_as_they_were_sent() {
    use ColumnData as C;
    let mut driver = connect(&Server::start().await).await;
    let moment = DateTime2::new(Date::new(739_000), Time::new(123_456_789_012, 7));
    for sent in [
        C::Bit(Some(true)),
        C::U8(Some(255)),
        C::I16(Some(i16::MIN)),
        C::I32(Some(-7)),
        C::I64(Some(i64::MAX)),
        C::F32(Some(1.5)),
        C::F64(Some(-1e300)),
        C::Numeric(Some(Numeric::new_with_scale(-123_456_789_012_345_678_901_234, 4))),
        C::Guid(Some(Uuid::from_u128(0x0011_2233_4455_6677_8899_aabb_ccdd_eeff))),
        C::String(Some("".into())),
        C::String(Some("naïve 😀".into())),
        C::String(Some("long é".repeat(50_000).into())),
        C::Binary(Some(vec![].into())),
        C::Binary(Some((0..3_000_000u32).map(|n| (n % 251) as u8).collect())),
        C::Date(Some(moment.date())),
        C::Time(Some(moment.time())),
        C::DateTime(Some(DateTime::new(-53_690, 25_919_999))),
        C::DateTime2(Some(moment)),
        C::DateTimeOffset(Some(DateTimeOffset::new(moment, -330))),
        C::Xml(Some(std::borrow::Cow::Owned(XmlData::new("<a b=\"c\">é</a>")))),
        C::I32(None),
        C::String(None),
        C::Binary(None),
    ] {
        let received = cells(&mut driver, "SELECT @P1", &[&Cell(sent.clone())]).await;
        assert!(received == [sent.clone()], "{:.200}", format!("{sent:?}"));
    }
}

#[actix_rt::test]
async fn types_that_the_driver_cannot_send_are_readable() {
    let mut driver = connect(&Server::start().await).await;
    let sql = "SELECT CAST(-1.5 AS money), CAST(2.25 AS smallmoney), CAST('é' AS char(2)), CAST(1 AS binary(2)), NULL";
    let expected = [
        ColumnData::F64(Some(-1.5)),
        ColumnData::F64(Some(2.25)),
        ColumnData::String(Some("é ".into())),
        ColumnData::Binary(Some(vec![0, 1].into())),
        ColumnData::I32(None),
    ];
    assert_eq!(cells(&mut driver, sql, &[]).await, expected);
}

#[actix_rt::test]
async fn counts_and_errors_reach_the_driver() {
    let mut driver = connect(&Server::start().await).await;
    driver.simple_query(CREATE_TABLE).await.unwrap().into_results().await.unwrap();
    assert_eq!(driver.execute("INSERT t VALUES (@P1), (@P2)", &[&1, &2]).await.unwrap().total(), 2);
    let failed = driver.execute("DECLARE @x int\nINSERT t VALUES (@P1)", &[&None::<i32>]).await;
    let Err(tiberius::error::Error::Server(error)) = failed else { panic!("{failed:?}") };
    assert_eq!((error.code(), error.line()), (515, 2));
    let unclosed = Cell(ColumnData::Xml(Some(std::borrow::Cow::Owned(XmlData::new("<a>")))));
    assert_eq!(driver.execute("SELECT @P1", &[&unclosed]).await.unwrap_err().code(), Some(9400));
    assert_eq!(cells(&mut driver, "SELECT COUNT(*) FROM t", &[]).await, [ColumnData::I32(Some(2))]);
}

#[actix_rt::test]
async fn a_transaction_spans_requests_and_others_see_only_its_commit() {
    let server = Server::start().await;
    let (mut writer, mut reader) = (connect(&server).await, connect(&server).await);
    for (sql, number) in [("CREATE TABLE kept (n int); BEGIN TRAN", 1), ("ROLLBACK", 0)] {
        writer.simple_query(sql).await.unwrap().into_results().await.unwrap();
        writer.execute("INSERT kept VALUES (@P1)", &[&number]).await.unwrap();
    }
    writer.simple_query("BEGIN TRAN").await.unwrap().into_results().await.unwrap();
    writer.execute("INSERT kept VALUES (@P1)", &[&2]).await.unwrap();
    let numbers = "SELECT n FROM kept ORDER BY n";
    assert_eq!(cells(&mut reader, numbers, &[]).await, [ColumnData::I32(Some(0))]);
    writer.simple_query("COMMIT").await.unwrap().into_results().await.unwrap();
    assert_eq!(cells(&mut reader, numbers, &[]).await, [0, 2].map(|number| ColumnData::I32(Some(number))));
}

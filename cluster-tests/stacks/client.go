// Runs one scenario on go-mssqldb, and prints what it saw as JSON. Usage: client URL SCENARIO
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"time"

	mssql "github.com/denisenkom/go-mssqldb"
)

var background = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func scan[T any](row *sql.Row) (value T) {
	check(row.Scan(&value))
	return value
}

func parameters(connection *sql.Conn) any {
	var echo struct {
		Number int64
		Text   string
		Bytes  []byte
		Moment time.Time
		Null   *string
	}
	moment := time.Date(2024, 2, 29, 1, 2, 3, 456789000, time.UTC)
	row := connection.QueryRowContext(background, "SELECT @p1 + 1, @p2, @p3, @p4, @p5", 41, "чай", []byte("abc"), moment, nil)
	check(row.Scan(&echo.Number, &echo.Text, &echo.Bytes, &echo.Moment, &echo.Null))
	return echo
}

func transactions(connection *sql.Conn) any {
	var counts []int64
	for id, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		transaction := must(connection.BeginTx(background, &sql.TxOptions{Isolation: sql.LevelSerializable}))
		counts = append(counts, must(must(transaction.Exec("INSERT Crate (id) VALUES (@p1)", id)).RowsAffected()))
		check(end(transaction))
	}
	return counts
}

func timeout(connection *sql.Conn) any {
	session := func() int { return scan[int](connection.QueryRowContext(background, "SELECT @@SPID")) }
	before := session()
	brief, cancel := context.WithTimeout(background, 200*time.Millisecond)
	defer cancel()
	_, err := connection.ExecContext(brief, "WAITFOR DELAY '0:01'; INSERT Crate (id) VALUES (1)")
	return map[string]bool{"timed out": errors.Is(err, context.DeadlineExceeded), "same session": session() == before}
}

func bulk(connection *sql.Conn) any {
	transaction := must(connection.BeginTx(background, nil))
	rows := must(transaction.Prepare(mssql.CopyIn("Crate", mssql.MssqlBulkOptions{}, "id", "label")))
	for id := 1; id <= 1000; id++ {
		must(rows.Exec(id, "чай"))
	}
	count := must(must(rows.Exec()).RowsAffected())
	check(transaction.Commit())
	return count
}

func broker(connection *sql.Conn) any {
	var dialog mssql.UniqueIdentifier
	var body string
	transaction := must(connection.BeginTx(background, nil))
	receive := "WAITFOR (RECEIVE TOP (1) conversation_handle, message_body FROM Jobs), TIMEOUT 5000"
	check(transaction.QueryRow(receive).Scan(&dialog, &body))
	must(transaction.Exec("SEND ON CONVERSATION @p1 (@p2)", dialog.String(), []byte("done "+body)))
	check(transaction.Commit())
	return scan[string](connection.QueryRowContext(background, "WAITFOR (RECEIVE message_body FROM Replies), TIMEOUT 5000"))
}

func main() {
	scenarios := map[string]func(*sql.Conn) any{
		"parameters": parameters, "transactions": transactions, "timeout": timeout, "bulk": bulk, "broker": broker,
	}
	connection := must(must(sql.Open("sqlserver", os.Args[1])).Conn(background))
	check(json.NewEncoder(os.Stdout).Encode(scenarios[os.Args[2]](connection)))
}

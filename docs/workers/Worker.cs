// Ships each order once, whatever crashes. Usage: Worker CONNECTION_STRING FOLDER
using System;
using System.Data.SqlClient; // Or Microsoft.Data.SqlClient.
using System.IO;
using System.Text;
using System.Threading;

public static class Worker
{
    // The wait is shorter than CommandTimeout, which is 30 seconds.
    const string Receive = @"WAITFOR (
        RECEIVE TOP (1) conversation_handle, message_sequence_number, message_type_name, message_body FROM Orders
    ), TIMEOUT 20000";
    const string EndDialog = "http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog";
    const string Error = "http://schemas.microsoft.com/SQL/ServiceBroker/Error";

    // The folder is the inbox. A label appears in it whole, under its message's name, so that the effect and its record
    // are one. A message that comes again gets its old receipt.
    static string ShipOnce(string folder, Guid dialog, long number, string item)
    {
        var label = Path.Combine(folder, $"{dialog}.{number}.label");
        if (!File.Exists(label))
        {
            using (var draft = File.Create(label + ".draft"))
            {
                draft.Write(Encoding.UTF8.GetBytes($"{Guid.NewGuid()}\n{item}"));
                draft.Flush(flushToDisk: true);
            }
            File.Move(label + ".draft", label);
        }
        return File.ReadAllLines(label)[0];
    }

    static void TakeOne(SqlConnection connection, string folder)
    {
        using var transaction = connection.BeginTransaction();
        using var command = new SqlCommand(Receive, connection, transaction);
        var row = new object[4];
        using (var reader = command.ExecuteReader())
            if (reader.Read()) reader.GetValues(row);

        if (row is [Guid dialog, long number, string type, var content])
        {
            var body = content as byte[] ?? [];
            command.Parameters.AddWithValue("@dialog", dialog);
            if (type == "Order")
            {
                var receipt = ShipOnce(folder, dialog, number, Encoding.UTF8.GetString(body));
                command.Parameters.AddWithValue("@receipt", Encoding.UTF8.GetBytes(receipt));
                command.CommandText = "EXEC Reply @dialog, @receipt";
                command.ExecuteNonQuery();
            }
            else if (type is EndDialog or Error)
            {
                if (type == Error) Console.Error.WriteLine($"Dialog {dialog} failed: {Encoding.Unicode.GetString(body)}");
                command.CommandText = "END CONVERSATION @dialog";
                command.ExecuteNonQuery();
            }
        }
        transaction.Commit(); // Only now does the message leave the queue.
    }

    public static void Main(string[] arguments)
    {
        var (settings, folder) = (arguments[0], arguments[1]);
        Directory.CreateDirectory(folder);
        var pause = 250;
        while (true)
        {
            try
            {
                using var connection = new SqlConnection(settings);
                connection.Open();
                while (true)
                {
                    TakeOne(connection, folder);
                    pause = 250;
                }
            }
            // A connection that has broken between two calls gives InvalidOperationException.
            catch (Exception error) when (error is SqlException or InvalidOperationException)
            {
                Console.Error.WriteLine($"Connecting again in {pause} ms: {error.Message}");
                Thread.Sleep(pause);
                pause = Math.Min(2 * pause, 30_000);
            }
        }
    }
}

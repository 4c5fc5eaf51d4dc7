# Runs a script beside these helpers and $connection, and prints its output as a JSON array.
using namespace System.Data.SqlClient
param([string]$Settings, [string]$Script)
$ErrorActionPreference = 'Stop'
$PSStyle.OutputRendering = 'PlainText'

function Connect([string]$More) {
    $opened = [SqlConnection]::new("$Settings;$More")
    $opened.Open()
    $opened
}

function Command([string]$Sql, $Transaction) { [SqlCommand]::new($Sql, $connection, $Transaction) }

function Scalar([string]$Sql, $Transaction) { (Command $Sql $Transaction).ExecuteScalar() }

function Table([string]$Sql) {
    $table = [Data.DataTable]::new()
    $null = [SqlDataAdapter]::new($Sql, $connection).Fill($table)
    , $table
}

# The number of the SqlException that an action throws, or 0.
function ErrorOf([scriptblock]$Action) {
    try { $null = & $Action; 0 } catch [SqlException] { $_.Exception.Number }
}

$connection = Connect
$output = & ([scriptblock]::Create("using namespace System.Data.SqlClient`n$Script"))
ConvertTo-Json -InputObject @($output) -Depth 4 -EnumsAsStrings -EscapeHandling EscapeNonAscii

-- A node has no endpoint until one is made, and a new one is stopped and does not forward.
SELECT COUNT(*) FROM sys.endpoints;
--> 0
CREATE DATABASE post;
GO
USE post;
CREATE ENDPOINT Door AS TCP (LISTENER_PORT = 4037) FOR SERVICE_BROKER;
SELECT * FROM sys.service_broker_endpoints;
SELECT port, is_dynamic_port, ip_address FROM master.sys.tcp_endpoints;
--> Door | 65536 | 1 | 2 | TCP | 3 | SERVICE_BROKER | 1 | STOPPED | 0 | 0 | 10 | 3 | NEGOTIATE | 0 | 2 | AES
--> 4037 | 0 | NULL

CREATE ENDPOINT Gate AS TCP (LISTENER_PORT = 4038) FOR SERVICE_BROKER ();
--> error 7862

-- ALTER keeps what it does not name, and all of it survives a restart.
ALTER ENDPOINT door FOR SERVICE_BROKER (MESSAGE_FORWARDING = ENABLED, MESSAGE_FORWARD_SIZE = 25);
ALTER ENDPOINT door AUTHORIZATION sa STATE = STARTED;
ALTER ENDPOINT door AS TCP (LISTENER_IP = (127.0.0.1));
ALTER ENDPOINT door FOR SERVICE_BROKER (AUTHENTICATION = WINDOWS NTLM, ENCRYPTION = REQUIRED ALGORITHM AES RC4);
--: restart
SELECT b.state, b.state_desc, is_message_forwarding_enabled, message_forwarding_size, port, ip_address
FROM sys.service_broker_endpoints AS b JOIN sys.tcp_endpoints AS t ON t.endpoint_id = b.endpoint_id;
--> 0 | STARTED | 1 | 25 | 4037 | 127.0.0.1

ALTER ENDPOINT Door STATE = DISABLED AS TCP (LISTENER_PORT = 1024, LISTENER_IP = ('0:0::1'));
SELECT state, state_desc, port, ip_address FROM sys.tcp_endpoints;
ALTER ENDPOINT Door AS TCP (LISTENER_IP = ALL, LISTENER_PORT = 32767);
SELECT port, ip_address FROM sys.tcp_endpoints;
--> 2 | DISABLED | 1024 | ::1
--> 32767 | NULL

-- What is refused changes nothing.
ALTER ENDPOINT Door;
--> error 7863
ALTER ENDPOINT Gate STATE = STARTED;
--> error 15151
DROP ENDPOINT Gate;
--> error 15151
ALTER ENDPOINT Door STATE = STARTED AS TCP (LISTENER_PORT = 1023);
--> error 7810
ALTER ENDPOINT Door AS TCP (LISTENER_PORT = 32768);
--> error 7810
ALTER ENDPOINT Door FOR SERVICE_BROKER (MESSAGE_FORWARD_SIZE = 0);
--> error 7810
ALTER ENDPOINT Door AUTHORIZATION porter STATE = STARTED;
--> error 15151
ALTER ENDPOINT Door STATE = STARTED FOR SERVICE_BROKER (AUTHENTICATION = CERTIFICATE seal WINDOWS);
--> error 15151
ALTER ENDPOINT Door AS TCP (LISTENER_IP = (127.0.0.256));
--> error 102
ALTER ENDPOINT Door AS TCP (LISTENER_PORT = 4022, LISTENER_PORT = 4023);
--> error 1039
CREATE ENDPOINT Gate FOR SERVICE_BROKER;
--> error 102
CREATE ENDPOINT Gate AS TCP (LISTENER_PORT = 5022) FOR DATABASE_MIRRORING (ROLE = ALL);
--> error 40517
BEGIN TRANSACTION;
DROP ENDPOINT Door;
COMMIT;
SELECT state_desc, port FROM sys.tcp_endpoints;
--> error 574
--> DISABLED | 32767

-- An id is never used again.
DROP ENDPOINT Door;
--: restart
SELECT COUNT(*) FROM sys.endpoints;
CREATE ENDPOINT Gate STATE = STARTED AS TCP (LISTENER_PORT = 4022) FOR SERVICE_BROKER (ENCRYPTION = DISABLED);
SELECT name, state_desc FROM sys.endpoints WHERE endpoint_id > 65536;
SELECT COUNT(*) FROM sys.dm_broker_connections;
--> 0
--> Gate | STARTED
--> 0

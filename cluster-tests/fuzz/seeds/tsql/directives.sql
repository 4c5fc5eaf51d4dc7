:on error exit
:setvar name "two ""words""" -- a comment
SELECT '$(name)', $(lines) /* $(unset) */
GO 2 /* a comment
that goes on */
:r "other file.sql"
:setvar name
  go;
PRINT 'the second half, which the target includes'

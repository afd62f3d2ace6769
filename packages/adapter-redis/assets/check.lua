-- Returns the commands that the other scripts need and this user may not run, or nothing if the server is too old.
-- A script cannot be undone, so one must never be stopped halfway by a missing permission.
-- ARGV: a key of the namespace.

if not redis.acl_check_cmd then return false end

local key, denied = ARGV[1], {}

local function check(commands, ...)
  for command in string.gmatch(commands, '%u+') do
    if not redis.acl_check_cmd(command, ...) then denied[#denied + 1] = command end
  end
end

check('TIME')
check('GET EXISTS UNLINK ZCARD', key)
check('SET HGET HMGET HDEL ZREM ZSCORE', key, '0')
check('HSET ZADD ZCOUNT ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZREVRANGEBYSCORE ZREMRANGEBYRANK', key, '0', '0')
return denied

#!lua
-- uses: records, table
-- Makes one change to a queue's registry table and, if it is made, stores records. Returns 1 or 0.
-- ARGV: the field, its expected value and its new one, the records' descriptions in JSON, then their texts.

if swap(KEYS[7], ARGV[1], ARGV[2], ARGV[3]) == 0 then return 0 end
storeRecords(cjson.decode(ARGV[4]), 5)
commit()
return 1

# An interval in which something was wrong. A later message with the same id replaces an earlier one.
string id
string topic
string kind
builtin_interfaces/Time start
builtin_interfaces/Time end  # zero while it lasts
uint64 count                 # messages affected, where that is known
string detail

# A labelled half-open interval. A later message with the same id replaces an earlier one.
string id
string tier                      # task, subtask, action or primitive
string label
string arm                       # empty for all arms
builtin_interfaces/Time start
builtin_interfaces/Time end      # zero while it is open
string source
builtin_interfaces/Time pressed  # when the operator pressed; zero for a detector's segment
string snapped_to                # id of the event that the start moved to
bool known                       # whether the label is in the ontology

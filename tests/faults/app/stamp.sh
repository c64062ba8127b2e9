echo "stamping $1"
sleep 0.05
{ echo "$1"; cat piece; } > stamped
